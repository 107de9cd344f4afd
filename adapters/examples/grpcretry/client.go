package grpcretry

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const serviceConfig = `{"methodConfig": [{
	"name": [{"service": "Payments"}],
	"waitForReady": true,
	"retryPolicy": {
		"maxAttempts": 4, "initialBackoff": "0.1s", "maxBackoff": "1s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["UNAVAILABLE"]
	}
}]}`

// Dial returns a connection to a [Service] that retries calls which fail as UNAVAILABLE.
func Dial(target string) (*grpc.ClientConn, error) {
	return grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(serviceConfig))
}

// Pay has the order charged, with a timeout of 10 seconds. After an error, the outcome is unknown.
func Pay(ctx context.Context, connection *grpc.ClientConn, orderID string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return connection.Invoke(ctx, "/Payments/Pay", wrapperspb.String(orderID), &emptypb.Empty{})
}
