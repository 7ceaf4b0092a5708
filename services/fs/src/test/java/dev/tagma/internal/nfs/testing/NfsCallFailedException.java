package dev.tagma.internal.nfs.testing;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.Map;

/**
 * Thrown when a call's status is not NFS3_OK. The message is the name of the matching {@code errno}
 * if there is one, such as "ENOENT", and otherwise the name or number of the NFS status.
 */
public final class NfsCallFailedException extends RuntimeException {
  private static final Map<Integer, String> NAMES = Map.ofEntries(
      Map.entry(1, "EPERM"),
      Map.entry(2, "ENOENT"),
      Map.entry(5, "EIO"),
      Map.entry(13, "EACCES"),
      Map.entry(17, "EEXIST"),
      Map.entry(20, "ENOTDIR"),
      Map.entry(21, "EISDIR"),
      Map.entry(22, "EINVAL"),
      Map.entry(27, "EFBIG"),
      Map.entry(30, "EROFS"),
      Map.entry(31, "EMLINK"),
      Map.entry(63, "ENAMETOOLONG"),
      Map.entry(66, "ENOTEMPTY"),
      Map.entry(70, "ESTALE"),
      Map.entry(10001, "BADHANDLE"),
      Map.entry(10002, "NOT_SYNC"),
      Map.entry(10005, "TOOSMALL"),
      Map.entry(10006, "SERVERFAULT"),
      Map.entry(10007, "BADTYPE"));

  public NfsCallFailedException(String name) {
    super(name);
  }

  NfsCallFailedException(int status) {
    this(NAMES.getOrDefault(status, "status " + status));
  }

  public static void assertFails(String name, Runnable call) {
    assertThatThrownBy(call::run).isInstanceOf(NfsCallFailedException.class).hasMessage(name);
  }
}
