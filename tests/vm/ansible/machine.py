"""Ansible's way into the guest, which has no network: role.rs runs each command there."""

from __future__ import annotations

import json
import shlex
import socket
from pathlib import Path

from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: machine
short_description: Run commands in the tests' virtual machine
"""


class Connection(ConnectionBase):
    transport = "machine"
    has_pipelining = True
    always_pipeline_modules = True

    def exec_command(
        self, cmd: str, in_data: bytes | None = None, sudoable: bool = True
    ) -> tuple[int, bytes, bytes]:
        with socket.socket(socket.AF_UNIX) as relay:
            relay.connect("/run/machine.socket")
            relay.sendall(cmd.encode() + b"\0" + (in_data or b""))
            relay.shutdown(socket.SHUT_WR)
            code, stdout, stderr = json.load(relay.makefile("rb"))
        return code, stdout.encode(), stderr.encode()

    def put_file(self, in_path: str, out_path: str) -> None:
        contents = Path(in_path).read_bytes()
        code, _, stderr = self.exec_command(f"cat >{shlex.quote(out_path)}", contents)
        if code != 0:
            raise AnsibleError(stderr.decode())

    def fetch_file(self, in_path: str, out_path: str) -> None:
        raise AnsibleError("the guest gives no files back")

    def _connect(self) -> Connection:
        return self

    def close(self) -> None:
        pass
