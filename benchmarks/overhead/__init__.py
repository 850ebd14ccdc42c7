"""What a verdict costs in judgesvc, in a bare gRPC handler and in other judge libraries."""
