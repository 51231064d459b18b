"""Telling a network file system from a local one."""

import os
import sys

_NETWORK = frozenset(
    """nfs nfs4 cifs smb3 smbfs afs afpfs webdav ceph lustre gpfs beegfs ocfs2 gfs2 fuse.ceph-fuse
    fuse.glusterfs fuse.sshfs fuse.s3fs fuse.gcsfuse fuse.rclone fuse.juicefs""".split()  # noqa: SIM905
)
MOUNT_TABLE = "/proc/self/mountinfo"


def network_file_system(path: str) -> str | None:
    """The type of the file system that the path is on, or would be, if that is a network one."""
    while not os.path.exists(path):
        path = os.path.dirname(path)
    kind = _type_by_statfs(path) if sys.platform == "darwin" else _type_by_mount_table(path)
    return kind if kind in _NETWORK else None


def _type_by_mount_table(path: str) -> str | None:
    device = os.stat(path).st_dev
    wanted = b"%d:%d" % (os.major(device), os.minor(device))
    try:
        with open(MOUNT_TABLE, "rb") as table:
            for line in table:
                if line.split(b" ", 3)[2] == wanted:
                    return os.fsdecode(line.partition(b" - ")[2].split()[0])
    except OSError:
        pass
    return None


def _type_by_statfs(path: str) -> str | None:
    import ctypes

    libc = ctypes.CDLL(None)
    statfs = getattr(libc, "statfs$INODE64", libc.statfs)
    result = ctypes.create_string_buffer(4096)
    if statfs(os.fsencode(path), result) != 0:
        return None
    # f_fstypename of Darwin's struct statfs
    return os.fsdecode(result.raw[72:88].partition(b"\0")[0])
