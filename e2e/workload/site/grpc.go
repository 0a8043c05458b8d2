package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const countTrailer = "echoed"

func serveGRPC(ctx context.Context) error {
	listener, err := net.Listen("tcp", listenAddress)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(echoGRPC))
	context.AfterFunc(ctx, server.Stop)
	return server.Serve(listener)
}

// echoGRPC sends each message back, and their number in a trailer.
func echoGRPC(_ any, call grpc.ServerStream) error {
	for count := 0; ; count++ {
		var message wrapperspb.StringValue
		err := call.RecvMsg(&message)
		if errors.Is(err, io.EOF) {
			call.SetTrailer(metadata.Pairs(countTrailer, strconv.Itoa(count)))
			return nil
		}
		if err != nil {
			return err
		}
		if err := call.SendMsg(&message); err != nil {
			return err
		}
	}
}

func useGRPC(ctx context.Context, s stream) error {
	client, err := grpc.NewClient("passthrough:///"+s.address, grpc.WithAuthority(s.host), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer client.Close()
	call, err := client.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/site.Echo/Talk")
	if err != nil {
		return err
	}
	var reply wrapperspb.StringValue
	err = talk(ctx, s.length, func(message string) (string, error) {
		if err := call.SendMsg(wrapperspb.String(message)); err != nil {
			return "", err
		}
		err := call.RecvMsg(&reply)
		return reply.GetValue(), err
	})
	if err := errors.Join(err, call.CloseSend()); err != nil {
		return err
	}
	if err := call.RecvMsg(&reply); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the call did not end with the status OK"), err)
	}
	if !slices.Equal(call.Trailer().Get(countTrailer), []string{"2"}) {
		return fmt.Errorf("the trailers are %v, want %s=2", call.Trailer(), countTrailer)
	}
	return nil
}
