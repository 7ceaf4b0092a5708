package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;

/**
 * Where a counter runs, as bits of its greeting. They are for {@code status}, and guard nothing.
 */
public final class Placement {
  /** Its TPM is an emulator. */
  public static final int EMULATED = 1;

  /** Only the user who runs it can read its key or change its files. */
  public static final int PRIVATE = 2;

  public static final int DOM0 = 4;

  private Placement() {}

  static int of(Path folder) throws IOException {
    boolean own = isOwn(folder, "[^w]*")
        && isOwn(folder.resolve(CounterFile.NAME), "[^w]*")
        && isOwn(folder.resolve(DaemonKey.FILE), "[^rw]*");
    return (own ? PRIVATE : 0) | (isDom0() ? DOM0 : 0);
  }

  public static boolean isDom0() {
    try {
      return Files.readString(Path.of("/proc/xen/capabilities"), ISO_8859_1).contains("control_d");
    } catch (IOException noXen) {
      return false;
    }
  }

  private static boolean isOwn(Path file, String rightsOfOthers) throws IOException {
    return Files.exists(file)
        && isSelf(Files.getOwner(file))
        && PosixFilePermissions.toString(Files.getPosixFilePermissions(file))
            .matches("..." + rightsOfOthers);
  }

  /** A user who is only a number, as in a container, has no name to compare. */
  private static boolean isSelf(UserPrincipal user) throws IOException {
    Path process = Path.of("/proc/self");
    return user.getName().equals(System.getProperty("user.name"))
        || (Files.exists(process) && user.equals(Files.getOwner(process)));
  }
}
