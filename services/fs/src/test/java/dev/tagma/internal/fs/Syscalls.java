package dev.tagma.internal.fs;

import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.NfsError;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Stat;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;

/** Does with NFS calls what {@code local.py} does with system calls, as a kernel's client would. */
final class Syscalls {
  private static final int MAY_READ = 1;
  private static final int MAY_WRITE = 4;

  private final NfsClient nfs;
  private final Bytes top;

  /** A name in a directory that the user may search. */
  private record Named(Bytes directory, String name) {}

  Syscalls(NfsClient nfs, Bytes top) {
    this.nfs = nfs;
    this.top = top;
  }

  /** Returns "ok" and any result, or an error's name. */
  String run(int uid, List<String> words) {
    try {
      return ("ok " + call(uid, words)).strip();
    } catch (NfsError e) {
      return e.getMessage();
    }
  }

  private String call(int uid, List<String> words) {
    Named at = parent(words.get(1));
    String second = words.size() > 2 ? words.get(2) : "";
    long[] numbers = words.stream()
        .skip(2)
        .filter(word -> word.matches("\\d+"))
        .mapToLong(Long::parseLong)
        .toArray();
    switch (words.get(0)) {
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
        nfs.set(find(at), Sattr.times((int) numbers[0], (int) numbers[1]));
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
        nfs.set(find(at, Stat.FILE, Stat.DIRECTORY, Stat.FIFO), Sattr.mode((int) numbers[0]));
      case "chown" -> nfs.set(find(at), Sattr.owner((int) numbers[0], (int) numbers[1]));
      case "touch" -> nfs.set(find(at, Stat.FILE, Stat.DIRECTORY), Sattr.timesNow());
      case "truncate" -> nfs.set(open(at, MAY_WRITE), Sattr.size(numbers[0]));
      case "write" ->
        nfs.write(
            open(at, MAY_WRITE), numbers[0], Bytes.utf8(words.get(4).repeat((int) numbers[1])));
      case "rename" -> {
        Named to = parent(second);
        nfs.rename(at.directory(), at.name(), to.directory(), to.name());
      }
      case "link" -> {
        Bytes file = find(at);
        skipUnless(uid == 0 || uid == nfs.stat(file).uid());
        Named to = parent(second);
        nfs.link(file, to.directory(), to.name());
      }
      default -> throw new IllegalArgumentException(words.toString());
    }
    return "";
  }

  private void overwrite(Named at, int mode) {
    try {
      find(at, Stat.FILE);
    } catch (NfsError e) {
      if (!e.getMessage().equals("ENOENT")) {
        throw e;
      }
    }
    nfs.make(8, at(at.directory(), at.name()).ints(0).then(Sattr.modeAndSize(mode, 0)));
  }

  private Named parent(String path) {
    List<String> names = List.of(path.split("/", -1));
    Bytes directory = top;
    for (String name : names.subList(0, names.size() - 1)) {
      directory = nfs.lookup(directory, name);
      if (nfs.stat(directory).type() == Stat.SYMLINK) {
        // None of them leads anywhere.
        throw new NfsError("ENOENT");
      }
    }
    return new Named(nfs.lookup(directory, "."), names.get(names.size() - 1));
  }

  private Bytes find(Named at, int... types) {
    Bytes handle = nfs.lookup(at.directory(), at.name());
    skipUnless(types.length == 0
        || IntStream.of(types).anyMatch(type -> type == nfs.stat(handle).type()));
    return handle;
  }

  private Bytes open(Named at, int right) {
    Bytes handle = find(at, Stat.FILE, Stat.DIRECTORY);
    boolean isWrittenDirectory = right == MAY_WRITE && nfs.stat(handle).type() == Stat.DIRECTORY;
    if (!isWrittenDirectory && nfs.access(handle, right) == 0) {
      throw new NfsError("EACCES");
    }
    return handle;
  }

  private static void skipUnless(boolean condition) {
    if (!condition) {
      throw new NfsError("skipped");
    }
  }

  private static String describe(Stat stat) {
    String common = stat.type() + " " + stat.mode() + " " + stat.uid() + " " + stat.gid();
    return stat.type() == Stat.DIRECTORY ? common : common + " " + stat.links() + " " + stat.size();
  }
}
