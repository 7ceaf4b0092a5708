package dev.tagma.internal.system.distribution;

import dev.tagma.internal.system.fixture.Shell;
import java.nio.file.Path;

/** The distribution: the tar file that the build has made, and that installs Tagma. */
final class Distribution {
  static final String VERSION = System.getProperty("tagma.version");
  static final String NAME = "tagma-" + VERSION;
  static final Path TAR_FILE = Shell.CHECKOUT.resolve("deploy/target/" + NAME + ".tar");

  private Distribution() {}

  /**
   * Creates {@code folder}, unpacks the distribution into it, and returns the installation's home
   * folder, which holds {@code bin/tagma}.
   */
  static Path unpack(Shell shell, Path folder) {
    shell.run("mkdir", folder.toString()).ok();
    shell.run("tar", "-xf", TAR_FILE.toString(), "-C", folder.toString()).ok();
    return folder.resolve(NAME);
  }
}
