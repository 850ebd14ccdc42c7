"""Server credentials for the gRPC and HTTP ports, from the `tls` section.

Each new connection looks at the files, so a renewed certificate needs no restart.
"""

import ssl
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import NamedTuple, NoReturn

import grpc
import structlog

from judgesvc.config.access import TlsConfig
from judgesvc.core.errors import InvalidInput

log = structlog.get_logger()


def ssl_context(tls: TlsConfig) -> ssl.SSLContext:
    """For the HTTP ports. With `client_ca_file`, a client must show a certificate."""
    files = _Files(tls, "http")
    listening = _context(tls)

    def use_the_latest(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = files.latest().http

    listening.sni_callback = use_the_latest
    return listening


def grpc_credentials(tls: TlsConfig) -> grpc.ServerCredentials:
    files = _Files(tls, "grpc")
    in_use = files.latest()

    def if_renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal in_use
        before, in_use = in_use, files.latest()
        return None if in_use is before else in_use.grpc

    return grpc.dynamic_ssl_server_credentials(
        in_use.grpc,
        if_renewed,  # type: ignore[arg-type]  # The stubs lack gRPC's None for "unchanged".
        require_client_authentication=tls.client_ca_file is not None,
    )


class _Loaded(NamedTuple):
    http: ssl.SSLContext
    grpc: grpc.ServerCertificateConfiguration


class _Files:
    """The last set of files that was fit to serve."""

    def __init__(self, tls: TlsConfig, port: str) -> None:
        self._tls, self._port = tls, port
        self._lock = Lock()  # gRPC asks from threads of its own.
        self._seen = self._contents()
        self._loaded = _load(tls)

    def latest(self) -> _Loaded:
        with self._lock:
            if (contents := self._contents()) != self._seen:
                self._seen = contents
                try:
                    self._loaded = _load(self._tls)
                    log.info("tls_renewed", port=self._port)
                except (InvalidInput, OSError) as error:
                    advice = "the old certificate stays"
                    log.error("tls_refused", port=self._port, cause=str(error), advice=advice)
            return self._loaded

    def _contents(self) -> list[bytes] | None:
        paths = (self._tls.cert_file, self._tls.key_file, self._tls.client_ca_file)
        with suppress(OSError):
            return [path.read_bytes() for path in paths if path]
        return None


def _load(tls: TlsConfig) -> _Loaded:
    http = _context(tls)  # First: of a bad file, gRPC says only that it could not bind the port.
    pair = (_read("key_file", tls.key_file), _read("cert_file", tls.cert_file))
    client_ca = _read("client_ca_file", tls.client_ca_file) if tls.client_ca_file else None
    return _Loaded(http, grpc.ssl_server_certificate_configuration([pair], client_ca))


def _context(tls: TlsConfig) -> ssl.SSLContext:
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
