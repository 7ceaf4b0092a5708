package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.nfs.testing.NfsCallFailedException;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Stat;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Emulates system calls with NFS calls, as a kernel's NFS client would. It accepts the same
 * operations as {@code local.py}, which makes the real system calls, so that their outcomes can be
 * compared.
 */
final class SyscallEmulator {
  private static final int MAY_READ = 1;
  private static final int MAY_WRITE = 4;

  private final NfsClient nfs;
  private final Bytes top;

  /** The last name of a path, with the handle of its directory, which the user may search. */
  private record NameInDirectory(Bytes directory, String name) {}

  SyscallEmulator(NfsClient nfs, Bytes top) {
    this.nfs = nfs;
    this.top = top;
  }

  /**
   * Runs one operation, given as its name followed by its arguments. Returns "ok" followed by any
   * result, or the name of the error.
   */
  String run(int uid, List<String> operation) {
    try {
      return ("ok " + call(uid, operation)).strip();
    } catch (NfsCallFailedException e) {
      return e.getMessage();
    }
  }

  private String call(int uid, List<String> operation) {
    NameInDirectory at = resolveParent(operation.get(1));
    String second = operation.size() > 2 ? operation.get(2) : "";
    long[] numbers = operation.stream()
        .skip(2)
        .filter(argument -> argument.matches("\\d+"))
        .mapToLong(Long::parseLong)
        .toArray();
    switch (operation.get(0)) {
      case "stat" -> {
        return describe(nfs.stat(find(at)));
      }
      case "list" -> {
        return HexFormat.of()
            .formatHex(
                String.join("/", nfs.names(find(at, Stat.DIRECTORY, Stat.FILE))).getBytes(UTF_8));
      }
      case "readlink" -> {
        return nfs.readLink(find(at));
      }
      case "read" -> {
        return Digest.of(nfs.read(open(at, MAY_READ), numbers[0], (int) numbers[1]))
            .toString();
      }
      case "times" -> {
        nfs.setAttributes(find(at), Sattr.times((int) numbers[0], (int) numbers[1]));
        return Long.toString(nfs.stat(find(at)).mtime());
      }
      case "create" -> nfs.create(at.directory(), at.name(), (int) numbers[0]);
      case "overwrite" -> overwrite(at, (int) numbers[0]);
      case "mkdir" -> nfs.mkdir(at.directory(), at.name(), (int) numbers[0]);
      case "mkfifo" -> nfs.mkfifo(at.directory(), at.name(), (int) numbers[0]);
      case "symlink" -> nfs.symlink(at.directory(), at.name(), second);
      case "unlink" -> nfs.remove(at.directory(), at.name());
      case "rmdir" -> nfs.rmdir(at.directory(), at.name());
      case "chmod" ->
        nfs.setAttributes(
            find(at, Stat.FILE, Stat.DIRECTORY, Stat.FIFO), Sattr.mode((int) numbers[0]));
      case "chown" -> nfs.setAttributes(find(at), Sattr.owner((int) numbers[0], (int) numbers[1]));
      case "touch" -> nfs.setAttributes(find(at, Stat.FILE, Stat.DIRECTORY), Sattr.timesNow());
      case "truncate" -> nfs.setAttributes(open(at, MAY_WRITE), Sattr.size(numbers[0]));
      case "write" ->
        nfs.write(
            open(at, MAY_WRITE), numbers[0], Bytes.utf8(operation.get(4).repeat((int) numbers[1])));
      case "rename" -> {
        NameInDirectory to = resolveParent(second);
        nfs.rename(at.directory(), at.name(), to.directory(), to.name());
      }
      case "link" -> {
        Bytes file = find(at);
        skipUnless(uid == 0 || uid == nfs.stat(file).uid());
        NameInDirectory to = resolveParent(second);
        nfs.link(file, to.directory(), to.name());
      }
      default -> throw new IllegalArgumentException(operation.toString());
    }
    return "";
  }

  private void overwrite(NameInDirectory at, int mode) {
    try {
      find(at, Stat.FILE);
    } catch (NfsCallFailedException e) {
      if (!e.getMessage().equals("ENOENT")) {
        throw e;
      }
    }
    nfs.make(8, at(at.directory(), at.name()).ints(0).then(Sattr.modeAndSize(mode, 0)));
  }

  private NameInDirectory resolveParent(String path) {
    List<String> names = List.of(path.split("/", -1));
    Bytes directory = top;
    for (String name : names.subList(0, names.size() - 1)) {
      directory = nfs.lookup(directory, name);
      if (nfs.stat(directory).type() == Stat.SYMLINK) {
        // Every symbolic link in this test is dangling, so a path through one does not exist.
        throw new NfsCallFailedException("ENOENT");
      }
    }
    return new NameInDirectory(nfs.lookup(directory, "."), names.get(names.size() - 1));
  }

  /**
   * Looks a name up. If types are given and the file has none of them, the operation is skipped.
   */
  private Bytes find(NameInDirectory at, int... types) {
    Bytes handle = nfs.lookup(at.directory(), at.name());
    skipUnless(types.length == 0
        || IntStream.of(types).anyMatch(type -> type == nfs.stat(handle).type()));
    return handle;
  }

  private Bytes open(NameInDirectory at, int right) {
    Bytes handle = find(at, Stat.FILE, Stat.DIRECTORY);
    boolean isWrittenDirectory = right == MAY_WRITE && nfs.stat(handle).type() == Stat.DIRECTORY;
    if (!isWrittenDirectory && nfs.access(handle, right) == 0) {
      throw new NfsCallFailedException("EACCES");
    }
    return handle;
  }

  /**
   * Ends the operation with the outcome "skipped" unless the condition is true. {@code local.py}
   * skips the same cases.
   */
  private static void skipUnless(boolean condition) {
    if (!condition) {
      throw new NfsCallFailedException("skipped");
    }
  }

  private static String describe(Stat stat) {
    String common = stat.type() + " " + stat.mode() + " " + stat.uid() + " " + stat.gid();
    return stat.type() == Stat.DIRECTORY ? common : common + " " + stat.links() + " " + stat.size();
  }
}
