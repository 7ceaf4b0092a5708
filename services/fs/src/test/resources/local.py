"""Makes system calls in a folder for LocalDirectoryTest, since Java can neither see errno nor change its user.

It prints its own uid and gid. Then each line of input is a user and an operation, and gets a line in reply.
"""
import errno
import hashlib
import os
import stat
import sys

TYPES = {stat.S_IFREG: 1, stat.S_IFDIR: 2, stat.S_IFLNK: 5, stat.S_IFIFO: 7}
OWN = (os.getuid(), os.getgid())


class Skipped(Exception):
    """The call would follow a link, wait on a pipe, or depend on a setting of the kernel."""


def only(path, *types):
    if stat.S_IFMT(os.lstat(path).st_mode) not in (stat.S_IFREG, *types):
        raise Skipped
    return path


def opened(path, flags, use, mode=0):
    descriptor = os.open(path, flags, mode)
    try:
        return use(descriptor)
    finally:
        os.close(descriptor)


def describe(path):
    found = os.lstat(path)
    fields = [TYPES[stat.S_IFMT(found.st_mode)], stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid]
    if not stat.S_ISDIR(found.st_mode):
        fields += [found.st_nlink, found.st_size]
    return " ".join(map(str, fields))


def listing(path):
    names = [name.decode() for name in os.listdir(only(path, stat.S_IFDIR))]
    return "/".join(sorted(names, key=lambda name: name.encode("utf-16-be"))).encode().hex()


def create(path, mode):
    opened(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, lambda _: None, int(mode))


def overwrite(path, mode):
    try:
        opened(only(path), os.O_WRONLY | os.O_TRUNC, lambda _: None)
    except FileNotFoundError:
        create(path, mode)


def read(path, offset, count):
    data = opened(only(path, stat.S_IFDIR), os.O_RDONLY, lambda file: os.pread(file, int(count), int(offset)))
    return hashlib.sha256(data).hexdigest()


def write(path, offset, times, piece):
    opened(only(path, stat.S_IFDIR), os.O_WRONLY, lambda file: os.pwrite(file, piece * int(times), int(offset)))


def link(path, other):
    if os.geteuid() not in (0, os.lstat(path).st_uid):
        raise Skipped
    os.link(path, other, follow_symlinks=False)


def set_times(path, seconds, nanos):
    os.utime(path, ns=(int(seconds) * 10**9 + int(nanos),) * 2, follow_symlinks=False)
    return os.lstat(path).st_mtime_ns


OPERATIONS = {
    b"stat": describe,
    b"list": listing,
    b"readlink": lambda path: os.readlink(path).decode(),
    b"read": read,
    b"times": set_times,
    b"create": create,
    b"overwrite": overwrite,
    b"mkdir": lambda path, mode: os.mkdir(path, int(mode)),
    b"mkfifo": lambda path, mode: os.mkfifo(path, int(mode)),
    b"symlink": lambda path, target: os.symlink(target, path),
    b"unlink": os.unlink,
    b"rmdir": os.rmdir,
    b"chmod": lambda path, mode: os.chmod(only(path, stat.S_IFDIR, stat.S_IFIFO), int(mode)),
    b"chown": lambda path, uid, gid: os.lchown(path, int(uid), int(gid)),
    b"touch": lambda path: os.utime(only(path, stat.S_IFDIR)),
    b"truncate": lambda path, size: os.truncate(only(path, stat.S_IFDIR), int(size)),
    b"write": write,
    b"rename": os.rename,
    b"link": link,
}


def become(uid, gid, *groups):
    if OWN[0] == 0:
        os.seteuid(0)
        os.setgroups(groups)
        os.setegid(gid)
        os.seteuid(uid)


def answer(user, name, *arguments):
    become(*map(int, user.split()))
    try:
        result = OPERATIONS[name](*arguments)
        return f"ok {'' if result is None else result}".strip()
    except Skipped:
        return "skipped"
    except OSError as error:
        return errno.errorcode[error.errno]


def main():
    os.umask(0)
    os.chdir(sys.argv[1])
    os.chmod(".", 0o777)
    # A codec cannot be loaded by a user who may not read Python's library.
    "".encode("utf-16-be")
    print(*OWN, flush=True)
    for line in sys.stdin.buffer:
        print(answer(*line.rstrip(b"\n").split(b"\t")), flush=True)


main()
