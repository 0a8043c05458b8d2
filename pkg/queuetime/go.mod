// Apps import this, so it requires nothing and keeps to an old Go.
module github.com/waggle/waggle/pkg/queuetime

go 1.23
