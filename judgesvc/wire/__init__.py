"""Translation between core values and protobuf messages, shared by the server and the client."""

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_BATCH_ENTRIES = 1000
MESSAGE_SIZE_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
)
