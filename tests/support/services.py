"""Real servers on loopback: PostgreSQL, MinIO and Azurite. Each lives in a temporary folder."""

import base64
import hashlib
import hmac
import http.client
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import closing, suppress
from email.utils import formatdate
from pathlib import Path

INSTALLED = Path(__file__).parents[2] / ".services"
HOST = "127.0.0.1"
CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_")


class MissingProgram(Exception):
    """A server's program is not installed."""


def find_program(name):
    folders = [
        *os.get_exec_path(),
        INSTALLED / "minio/bin",
        INSTALLED / "azurite/node_modules/.bin",
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    if found := shutil.which(name, path=os.pathsep.join(map(str, folders))):
        return found
    raise MissingProgram(f"`{name}` is not installed; .ci/install-services installs it")


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def unique_name():
    return f"t{uuid.uuid4().hex[:12]}"


class Server:
    """A context manager for a server's process and its folder. It can be stopped and started again."""

    program = ""
    stop_signal = signal.SIGKILL

    def __init__(self):
        self.executable = find_program(self.program)
        self.user = {}
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"swale-{self.program}-"))
        try:
            self.prepare()
            self.port = free_port()
            self.start()
            self.provision()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [self.executable, *self.arguments()],
                env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **self.settings()},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **self.user,
            )
        deadline = time.monotonic() + 90
        while not self.ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.program} did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def stop(self, how=None):
        if self.process:
            self.process.send_signal(how or self.stop_signal)
            self.process.wait()
            self.process = None

    def restart(self, *, down=0.0):
        """Stop the server, and start it on the same port and data after `down` seconds."""
        self.stop()
        time.sleep(down)
        self.start()

    def prepare(self):
        """Fill the folder before the first start."""

    def provision(self):
        """Create what the tests need in the server, after its first start."""

    def settings(self):
        return {}

    def status_of(self, method, path, headers=None):
        with suppress(OSError), closing(http.client.HTTPConnection(HOST, self.port, timeout=10)) as client:
            client.request(method, path, headers=headers or {})
            return client.getresponse().status
        return None


class Postgres(Server):
    """`stop(signal.SIGQUIT)` is a crash. With `durable`, commits are synced, as a benchmark needs."""

    program = "postgres"
    stop_signal = signal.SIGINT
    password = "not-to-be-shown"

    def __init__(self, *, durable=False):
        super().__init__()
        self.durable = durable
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def prepare(self):
        if self.user:
            os.chown(self.folder, self.user["user"], self.user["group"])
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = "-D data -U swale -A password --pwfile password -E UTF8 --locale C --no-sync"
        initdb = Path(self.executable).resolve().with_name("initdb")
        subprocess.run(
            [initdb, *options.split()], cwd=self.folder, check=True, capture_output=True, **self.user
        )

    def arguments(self):
        fsync = "on" if self.durable else "off"
        return ["-D", "data", "-h", HOST, "-p", str(self.port), "-k", "", "-c", f"fsync={fsync}"]

    def ready(self):
        import psycopg

        with suppress(psycopg.OperationalError):
            return self.query("SELECT 1")
        return False

    def url(self, database="postgres", *, port=None):
        return f"postgresql://swale:{self.password}@{HOST}:{port or self.port}/{database}"

    def query(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def location(self, options=""):
        """The URL of a new, empty database."""
        name = unique_name()
        self.query(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop(self, url):
        self.query(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def environment(self):
        return {}


class Minio(Server):
    program = "minio"
    key, secret = "swale-tests", "swale-tests-secret"

    def prepare(self):
        (self.folder / "data/bucket").mkdir(parents=True)

    def arguments(self):
        return ["server", "data", "--quiet", "--address", f"{HOST}:{self.port}"]

    def settings(self):
        return {
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }

    def ready(self):
        return self.status_of("GET", "/minio/health/cluster") == 200

    def location(self):
        """The URL of a new, empty prefix."""
        return f"s3://bucket/{unique_name()}"

    def environment(self, *, port=None):
        """The variables that lead a client here, or to a proxy on `port`."""
        return {
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT": f"http://{HOST}:{port or self.port}",
            "AWS_ALLOW_HTTP": "true",
        }


class Azurite(Server):
    program = "azurite-blob"
    account, secret = "swaletests", b"swale-tests-secret"
    key = base64.b64encode(secret).decode()

    def arguments(self):
        flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
        return ["--blobHost", HOST, "--blobPort", str(self.port), *flags]

    def settings(self):
        return {"AZURITE_ACCOUNTS": f"{self.account}:{self.key}"}

    def ready(self):
        return self.status_of("GET", "/") is not None

    def provision(self):
        path = f"/{self.account}/container"
        headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-08-06"}
        lines = [
            "PUT",
            *[""] * 11,
            *map(":".join, headers.items()),
            f"/{self.account}{path}",
            "restype:container",
        ]
        signature = base64.b64encode(hmac.digest(self.secret, "\n".join(lines).encode(), hashlib.sha256))
        headers["Authorization"] = f"SharedKey {self.account}:{signature.decode()}"
        assert self.status_of("PUT", f"{path}?restype=container", headers) == 201

    def location(self):
        """The URL of a new, empty prefix."""
        return f"az://container/{unique_name()}"

    def environment(self, *, port=None):
        """The variables that lead a client here, or to a proxy on `port`."""
        return {
            "AZURE_STORAGE_ACCOUNT_NAME": self.account,
            "AZURE_STORAGE_ACCOUNT_KEY": self.key,
            "AZURE_STORAGE_ENDPOINT": f"http://{HOST}:{port or self.port}/{self.account}",
            "AZURE_ALLOW_HTTP": "true",
        }
