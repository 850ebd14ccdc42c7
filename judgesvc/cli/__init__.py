"""The command line: each command translates its flags, and calls the service over gRPC."""
