"""Server credentials for the gRPC and HTTP ports, from the `tls` section."""

import ssl
from codecs import BOM_UTF8
from pathlib import Path
from typing import NoReturn

import grpc

from judgesvc.config.access import TlsConfig
from judgesvc.core.errors import InvalidInput


def ssl_context(tls: TlsConfig) -> ssl.SSLContext:
    """For the HTTP ports. With `client_ca_file`, a client must show a certificate."""
    _check_certificates("cert_file", tls.cert_file)
    _read("key_file", tls.key_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)

    def refuse_password() -> NoReturn:
        raise InvalidInput(
            f"tls.key_file: {tls.key_file} is encrypted; decrypt it with `openssl pkey`"
        )

    try:
        context.load_cert_chain(tls.cert_file, tls.key_file, refuse_password)
    except ssl.SSLError as error:
        raise InvalidInput(
            f"tls.key_file: {tls.key_file} is not the PEM private key of the first certificate in"
            f" {tls.cert_file} ({error.reason or 'no key found'})"
        ) from error
    if tls.client_ca_file:
        _check_certificates("client_ca_file", tls.client_ca_file)
        context.load_verify_locations(tls.client_ca_file)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def grpc_credentials(tls: TlsConfig) -> grpc.ServerCredentials:
    ssl_context(tls)  # Of a bad file, gRPC says only that it could not bind the port.
    client_ca = _read("client_ca_file", tls.client_ca_file) if tls.client_ca_file else None
    return grpc.ssl_server_credentials(
        [(_read("key_file", tls.key_file), _read("cert_file", tls.cert_file))],
        root_certificates=client_ca,
        require_client_auth=client_ca is not None,
    )


def _read(key: str, path: Path) -> bytes:
    try:
        return path.read_bytes().removeprefix(BOM_UTF8)
    except OSError as error:
        raise InvalidInput(f"tls.{key}: {path} cannot be read: {error.strerror}") from error


def _check_certificates(key: str, path: Path) -> None:
    _read(key, path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(path)
    except ssl.SSLError as error:
        raise InvalidInput(
            f"tls.{key}: {path} holds no PEM certificate (-----BEGIN CERTIFICATE-----)"
        ) from error
