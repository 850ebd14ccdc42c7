"""The gRPC door: translate, authorise, and call the service."""
