"""A broker that takes every kind of login, with what each needs beside it. All is on loopback."""

import base64
import json
import socket
import ssl
import struct
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote

from confluent_kafka.admin import (
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from deploy.local_kafka import HOST, free_port
from tests.kafka_rig import QUIET

USER, PASSWORD = "noc", "correct+horse/battery="
SCOPE = "kafka"
AWS = {  # made up; nothing may look for others
    "AWS_ACCESS_KEY_ID": "AKIDEXAMPLE",
    "AWS_SECRET_ACCESS_KEY": "a-made-up-secret-key",
    "AWS_SESSION_TOKEN": "a-made-up/session+token",
    "AWS_REGION": "eu-south-2",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": "/nonexistent",
    "AWS_SHARED_CREDENTIALS_FILE": "/nonexistent",
}
LOGINS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "certificate")
_MODULES = "org.apache.kafka.common.security"
_HANDSHAKE, _AUTHENTICATE, _LOGIN_FAILED = 17, 36, 58  # two API keys, and an error code


def make_certificates(folder):
    """`ca.pem` has no key usage, as Strimzi's has none. It signs `broker.pem` and `client.pem`,
    which hold their keys too, but not `stranger.pem`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "empty.cnf").write_text("[req]\ndistinguished_name=none\n[none]\n")
    request = "openssl req -x509 -config empty.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    signed = "-CA ca.pem -CAkey ca.key -addext authorityKeyIdentifier=keyid"
    for name, particular in {
        "ca": "-addext basicConstraints=critical,CA:TRUE",
        "broker": f"{signed} -addext subjectAltName=IP:{HOST}",
        "client": signed,
        "stranger": "",
    }.items():
        command = f"{request} -nodes -days 2 -subj /CN={name} -addext subjectKeyIdentifier=hash "
        command += f"{particular} -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        if name != "ca":
            key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
            certificate.write_text(key.read_text() + certificate.read_text())


def server_context(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "broker.pem")
    return context


@contextmanager
def serving(server):
    with server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class TokenEndpoint(HTTPServer):
    """Issues the unsigned tokens that Apache Kafka's own validator takes."""

    def __init__(self, folder, lifetime=3600):
        super().__init__((HOST, 0), _TokenRequest)
        self.socket = server_context(folder).wrap_socket(self.socket, server_side=True)
        self.url = f"https://{HOST}:{self.server_port}/token"
        self.lifetime, self.issued = lifetime, []
        self.override = None  # a status, headers and a body, to answer with instead

    def answer(self, login, form):
        if self.override:
            return self.override
        if login != [USER, PASSWORD] or form.get("grant_type") != "client_credentials":
            return 401, {}, {"error": "invalid_client", "error_description": f"not {login[1]}"}
        now = time.time()
        claims = {"sub": USER, "iat": now, "exp": now + self.lifetime, "scope": form.get("scope")}
        parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
        token = "".join(base64.urlsafe_b64encode(p).decode().rstrip("=") + "." for p in parts)
        self.issued.append(token)
        return 200, {}, {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}


class _TokenRequest(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        status, headers, body = self.server.answer([*map(unquote, login.split(":"))], form)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class MockMsk(ThreadingTCPServer):
    """Stands in front of a plain listener, and does the login that Amazon's brokers would."""

    daemon_threads = True

    def __init__(self, folder, behind):
        super().__init__((HOST, 0), _MskConnection)
        self.context, self.behind = server_context(folder), behind


def is_signed(payload, region=AWS["AWS_REGION"]):
    """By botocore's signer, which shares no code with the one under test."""
    from botocore.auth import SigV4QueryAuth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    given = json.loads(payload)
    keys = (AWS[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN"))
    signer = SigV4QueryAuth(Credentials(*keys), "kafka-cluster", region, 900)
    request = AWSRequest("GET", f"https://{given['host']}/?Action=kafka-cluster%3AConnect")
    request.context["timestamp"] = given["x-amz-date"]
    signer._modify_request_before_signing(request)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    age = datetime.now(UTC) - datetime.fromisoformat(given["x-amz-date"])
    return signer.signature(text, request) == given["x-amz-signature"] and age.seconds < 900


class _MskConnection(BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError, struct.error),
            self.server.context.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection((HOST, self.server.behind)) as broker,
        ):
            requests, answers, admitted = client.makefile("rb"), broker.makefile("rb"), False
            while True:
                request = _frame(requests)
                key, version, _, length = struct.unpack_from(">hhih", request)
                if key == _HANDSHAKE:
                    answer = request[4:8] + struct.pack(">hih", 0, 1, 11) + b"AWS_MSK_IAM"
                elif key == _AUTHENTICATE:
                    body = request[10 + length :]
                    admitted = is_signed(body[body.index(b'{"') : body.rindex(b"}") + 1])
                    answer = request[4:8] + _verdict(version, admitted)
                elif admitted or key == 18:  # ApiVersions comes before the login
                    broker.sendall(struct.pack(">i", len(request)) + request)
                    answer = _frame(answers)
                else:
                    return
                client.sendall(struct.pack(">i", len(answer)) + answer)


def _frame(stream):
    return stream.read(*struct.unpack(">i", stream.read(4)))


def _verdict(version, admitted):
    """A SaslAuthenticate response, from its header's tagged fields on."""
    assert version == 2
    said = b'{"version":"2020_10_22","request-id":"1"}'
    code = struct.pack(">h", 0 if admitted else _LOGIN_FAILED)
    return b"\0" + code + b"\0" + bytes([len(said) + 1]) + said + bytes(8) + b"\0"


@contextmanager
def secured(kafka, token_lifetime=3600):
    """Starts this broker. Yields it with `login(NAME)`: the flags and variables for that one."""
    folder, sasl, tls, behind = kafka.folder, free_port(), free_port(), free_port()
    make_certificates(folder)
    with ExitStack() as stack:
        endpoint = stack.enter_context(serving(TokenEndpoint(folder, token_lifetime)))
        msk = stack.enter_context(serving(MockMsk(folder, behind))).server_address[1]
        for name, protocol, port, advertised in (
            ("SASL_SSL", "SASL_SSL", sasl, sasl),
            ("SSL", "SSL", tls, tls),
            ("MSK", "PLAINTEXT", behind, msk),
        ):
            kafka.properties["listeners"] += f",{name}://{HOST}:{port}"
            kafka.properties["advertised.listeners"] += f",{name}://{HOST}:{advertised}"
            kafka.properties["listener.security.protocol.map"] += f",{name}:{protocol}"
        kafka.properties |= _security(folder, "zookeeper.connect" in kafka.properties)
        stack.callback(kafka.stop, kill=True)
        kafka.start()
        admin = AdminClient({"bootstrap.servers": kafka.address, **QUIET})
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            scram = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion(USER, scram, PASSWORD.encode())
            admin.alter_user_scram_credentials([user])[USER].result()

        def login(name):
            trust = f"--tls-ca={folder / 'ca.pem'}"
            if name == "certificate":
                return [f"--kafka={HOST}:{tls}", trust, f"--tls-cert={folder / 'client.pem'}"], {}
            if name == "AWS_MSK_IAM":
                return [f"--kafka={HOST}:{msk}", trust, f"--sasl-mechanism={name}"], dict(AWS)
            flags = [f"--kafka={HOST}:{sasl}", trust, f"--sasl-username={USER}"]
            if name == "OAUTHBEARER":
                flags += f"--oauth-token-url={endpoint.url}", f"--oauth-scope={SCOPE}"
            else:
                flags.append(f"--sasl-mechanism={name}")
            return flags, {"GAFCAST_SASL_PASSWORD": PASSWORD}

        yield SimpleNamespace(kafka=kafka, endpoint=endpoint, login=login)


def _security(folder, with_zookeeper):
    jaas = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": _inline(folder / "broker.key"),
        "ssl.keystore.certificate.chain": _inline(folder / "broker.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": _inline(folder / "ca.pem"),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(LOGINS[:4]),
        "connections.max.reauth.ms": 3_600_000,  # so a session ends with its token
        jaas("plain"): f'{_MODULES}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
        jaas("scram-sha-256"): scram,
        jaas("scram-sha-512"): scram,
        jaas("oauthbearer"): f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required "
        f'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="{SCOPE}" '
        'unsecuredValidatorAllowableClockSkewMs="1000";',
        "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer"
        if with_zookeeper
        else "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "allow.everyone.if.no.acl.found": "true",
    }


def _inline(path):
    return path.read_text().replace("\n", r"\n")
