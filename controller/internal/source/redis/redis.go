package redis

import (
	"github.com/waggle/waggle/controller/internal/source"
	"github.com/waggle/waggle/controller/internal/source/address"
)

func New(s address.Source, health *source.Health) source.Outside { return nil }
