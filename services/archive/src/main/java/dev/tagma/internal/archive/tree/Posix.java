package dev.tagma.internal.archive.tree;

import static java.util.Objects.requireNonNull;

import com.sun.jna.LastErrorException;
import com.sun.jna.Native;
import com.sun.jna.Platform;
import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.files.FileKind;
import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.Map;

/**
 * The calls of Linux's C library that Java lacks, or in which Java would lose bytes of a name. A
 * path may hold any bytes but NUL. No method follows a symbolic link at the end of its path unless
 * its comment says so.
 */
final class Posix {
  private static final int AT_FDCWD = -100;
  private static final int AT_SYMLINK_NOFOLLOW = 0x100;
  private static final int O_PATH_AND_CLOEXEC = 010000000 | 02000000;
  private static final int O_RDONLY_AND_CLOEXEC = 02000000;
  private static final int SEEK_DATA = 3;
  private static final int ENXIO = 6;
  private static final int MAX_ATTRIBUTE_BYTES = 64 << 10;
  private static final long UTIME_OMIT = (1L << 30) - 2;

  private static final Map<FileKind, Integer> TYPES = Map.of(
      FileKind.FIFO, 0010000,
      FileKind.CHARACTER_DEVICE, 0020000,
      FileKind.DIRECTORY, 0040000,
      FileKind.BLOCK_DEVICE, 0060000,
      FileKind.FILE, 0100000,
      FileKind.SYMLINK, 0120000,
      FileKind.SOCKET, 0140000);

  static {
    ConfigException.require(
        Platform.isLinux() && Platform.is64Bit(),
        "snapshots of folders, and restores, need 64-bit Linux");
    Native.register(Posix.class, Platform.C_LIBRARY_NAME);
  }

  private Posix() {}

  private interface Call {
    long run();
  }

  /**
   * A file descriptor that keeps referring to one file or directory, even if that is renamed or
   * replaced.
   */
  record PathHandle(int descriptor) implements AutoCloseable {
    /** Returns a path under {@code /proc} through which Java can open the same file. */
    Path path() {
      return Path.of("/proc/self/fd/" + descriptor);
    }

    @Override
    public void close() {
      Posix.close(descriptor);
    }
  }

  /**
   * Returns a handle on the file at a path. It uses {@code O_PATH}, which does not open the file
   * itself, so neither a pipe nor a device can block the call. Fails if any part of the path is a
   * symbolic link.
   */
  static PathHandle openHandle(RawPath path) throws IOException {
    Bytes name = path.bytes().isEmpty() ? Bytes.utf8("/") : path.bytes();
    PathHandle handle =
        new PathHandle((int) call(path, () -> open(cString(name), O_PATH_AND_CLOEXEC)));
    try {
      if (!readLink(new RawPath(handle.path(), Bytes.utf8(handle.path().toString())))
          .equals(name)) {
        throw new FileSystemException(path.toString(), null, "it was moved while it was read");
      }
      return handle;
    } catch (IOException e) {
      handle.close();
      throw e;
    }
  }

  /**
   * Returns the offset of a file's first data at or after {@code offset}. Returns
   * {@link Long#MAX_VALUE} if only a hole follows, and {@code offset} itself if the file system
   * cannot tell.
   */
  static long nextData(PathHandle file, long offset) {
    try (PathHandle opened =
        new PathHandle(open(cString(Bytes.utf8(file.path().toString())), O_RDONLY_AND_CLOEXEC))) {
      return lseek(opened.descriptor(), offset, SEEK_DATA);
    } catch (LastErrorException e) {
      return e.getErrorCode() == ENXIO ? Long.MAX_VALUE : offset;
    }
  }

  /**
   * Returns the value of an extended attribute, or an empty array if the file lacks it or the file
   * system has no such attributes.
   */
  static byte[] extendedAttribute(RawPath path, String name) throws IOException {
    byte[] file = cString(path.bytes().isEmpty() ? Bytes.utf8("/") : path.bytes());
    byte[] key = cString(Bytes.utf8(name));
    if (lgetxattr(file, key, new byte[1], 0) <= 0) {
      return new byte[0];
    }
    byte[] value = new byte[MAX_ATTRIBUTE_BYTES];
    long length = lgetxattr(file, key, value, value.length);
    if (length < 0) {
      throw new FileSystemException(path.toString(), null, "its " + name + " cannot be read");
    }
    return Arrays.copyOf(value, (int) length);
  }

  static FileKind kindOf(int mode) {
    return TYPES.entrySet().stream()
        .filter(type -> type.getValue() == (mode & 0170000))
        .findFirst()
        .orElseThrow()
        .getKey();
  }

  static Bytes readLink(RawPath link) throws IOException {
    byte[] target = new byte[SnapshotEntry.MAX_TARGET_BYTES];
    return Bytes.of(target, 0, (int)
        call(link, () -> readlink(cString(link.bytes()), target, target.length)));
  }

  static void makeLink(RawPath link, Bytes target) throws IOException {
    call(link, () -> symlink(cString(target), cString(link.bytes())));
  }

  static void makeHardLink(RawPath link, Bytes existing) throws IOException {
    call(link, () -> link(cString(existing), cString(link.bytes())));
  }

  /**
   * Creates a pipe, a socket or a device.
   *
   * @param device the major number in the high 32 bits, and the minor number in the low 32
   */
  static void makeSpecial(RawPath path, FileKind kind, long device) throws IOException {
    long major = device >>> 32;
    long minor = device & 0xffffffffL;
    long packed = (major & 0xfffff000L) << 32
        | (major & 0xfff) << 8
        | (minor & 0xffffff00L) << 12
        | (minor & 0xff);
    call(path, () -> mknod(cString(path.bytes()), requireNonNull(TYPES.get(kind)) | 0600, packed));
  }

  /**
   * Converts Linux's {@code dev_t} to the form that {@link #makeSpecial} takes, with the major
   * number in the high 32 bits.
   */
  static long unpackDevice(long packed) {
    long major = (packed >>> 32 & 0xfffff000L) | (packed >>> 8 & 0xfff);
    long minor = (packed >>> 12 & 0xffffff00L) | (packed & 0xff);
    return major << 32 | minor;
  }

  /**
   * Sets a file's user and group, and returns whether that succeeded. Only root can give a file to
   * another user. An id of -1 leaves that user or group unchanged.
   */
  static boolean setOwner(RawPath path, int uid, int gid) {
    try {
      return lchown(cString(path.bytes()), uid, gid) == 0;
    } catch (LastErrorException notAllowed) {
      return false;
    }
  }

  /**
   * Sets a file's mode. Unlike the other methods, this follows a symbolic link at the end of the
   * path.
   */
  static void setMode(RawPath path, int mode) throws IOException {
    call(path, () -> chmod(cString(path.bytes()), mode));
  }

  static void setModified(RawPath path, Instant time) throws IOException {
    call(
        path,
        () -> utimensat(
            AT_FDCWD,
            cString(path.bytes()),
            new long[] {0, UTIME_OMIT, time.getEpochSecond(), time.getNano()},
            AT_SYMLINK_NOFOLLOW));
  }

  private static long call(RawPath path, Call call) throws IOException {
    try {
      return call.run();
    } catch (LastErrorException e) {
      throw new FileSystemException(path.toString(), null, strerror(e.getErrorCode()));
    }
  }

  private static byte[] cString(Bytes bytes) {
    return Arrays.copyOf(bytes.toByteArray(), bytes.size() + 1);
  }

  private static native int open(byte[] path, int flags) throws LastErrorException;

  private static native int close(int descriptor);

  private static native long lseek(int descriptor, long offset, int whence)
      throws LastErrorException;

  private static native long lgetxattr(byte[] path, byte[] name, byte[] value, long length);

  private static native long readlink(byte[] path, byte[] target, long length)
      throws LastErrorException;

  private static native int symlink(byte[] target, byte[] path) throws LastErrorException;

  private static native int link(byte[] existing, byte[] path) throws LastErrorException;

  private static native int mknod(byte[] path, int mode, long device) throws LastErrorException;

  private static native int lchown(byte[] path, int uid, int gid) throws LastErrorException;

  private static native int chmod(byte[] path, int mode) throws LastErrorException;

  private static native int utimensat(int directory, byte[] path, long[] times, int flags)
      throws LastErrorException;

  private static native String strerror(int error);
}
