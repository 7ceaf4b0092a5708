package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;

/**
 * Flags that describe where a trusted counter runs, which it reports in its answer to a HELLO
 * request. They are only for {@code tagma status}, and enforce nothing.
 */
public final class PlacementFlags {
  /** The counter's TPM is an emulator. */
  public static final int EMULATED = 1;

  /** Only the user who runs the counter can read its key or change its files. */
  public static final int PRIVATE = 2;

  /** The counter runs in dom0, Xen's privileged domain. */
  public static final int DOM0 = 4;

  private PlacementFlags() {}

  static int of(Path folder) throws IOException {
    boolean isPrivate = isOwnedWithRights(folder, "[^w]*")
        && isOwnedWithRights(folder.resolve(CounterFile.NAME), "[^w]*")
        && isOwnedWithRights(folder.resolve(DaemonKey.FILE), "[^rw]*");
    return (isPrivate ? PRIVATE : 0) | (isDom0() ? DOM0 : 0);
  }

  public static boolean isDom0() {
    try {
      return Files.readString(Path.of("/proc/xen/capabilities"), ISO_8859_1).contains("control_d");
    } catch (IOException noXen) {
      return false;
    }
  }

  /**
   * Returns whether a file belongs to this process's user, and its permissions for the group and
   * for others match the regular expression {@code rightsOfOthers}.
   */
  private static boolean isOwnedWithRights(Path file, String rightsOfOthers) throws IOException {
    return Files.exists(file)
        && isProcessUser(Files.getOwner(file))
        && PosixFilePermissions.toString(Files.getPosixFilePermissions(file))
            .matches("..." + rightsOfOthers);
  }

  /**
   * Returns whether this process runs as the given user. A user who has only a numeric id, as in a
   * container, has no name to compare, so the owner of {@code /proc/self} is compared too.
   */
  private static boolean isProcessUser(UserPrincipal user) throws IOException {
    Path process = Path.of("/proc/self");
    return user.getName().equals(System.getProperty("user.name"))
        || (Files.exists(process) && user.equals(Files.getOwner(process)));
  }
}
