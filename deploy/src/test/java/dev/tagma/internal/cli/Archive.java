package dev.tagma.internal.cli;

import java.nio.file.Path;

/** The tar archive that the build has made. */
final class Archive {
  static final String VERSION = System.getProperty("tagma.version");
  static final String NAME = "tagma-" + VERSION;
  static final Path FILE = Shell.CHECKOUT.resolve("deploy/target/" + NAME + ".tar");

  private Archive() {}

  /** Unpacks it in a new folder, and returns the distribution there. */
  static Path unpack(Shell shell, Path folder) {
    shell.run("mkdir", folder.toString()).ok();
    shell.run("tar", "-xf", FILE.toString(), "-C", folder.toString()).ok();
    return folder.resolve(NAME);
  }
}
