package dev.tagma.internal.system.archive;

import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/**
 * The base class of tests of the archive service. Each test gets an archive in the subfolder
 * {@code a}, with three running providers, any two of which suffice for a restore.
 */
public abstract class ArchiveServiceTestBase extends ShellTestBase {
  int basePort;

  @BeforeEach
  void startProviders() {
    basePort = Shell.freeBasePort();
    shell
        .tagma(
            "archive", "init", "a", "--providers", "3", "--need", "2", "--base-port", "" + basePort)
        .ok();
    shell.tagma("archive", "up", "a").ok();
  }

  @AfterEach
  void stopProviders() {
    // A test that has timed out leaves this thread interrupted, which would cut the command below
    // short.
    Thread.interrupted();
    shell.tagma("archive", "down", "a").ok();
  }

  /** Runs a {@code tagma archive} command as the archive's owner. */
  Shell.CommandResult archive(String command, String... arguments) {
    return shell.tagma(
        Stream.concat(Stream.of("archive", command, "-c", "a/owner"), Stream.of(arguments))
            .toArray(String[]::new));
  }

  /** Runs a shell script that must succeed, and returns its output. */
  public String sh(String script) {
    return shell.run("sh", "-ec", script).ok();
  }

  /** Restores a snapshot, and asserts that the result equals the folder {@code tree}. */
  void assertRestores(String snapshot, String tree) {
    sh("rm -rf restored");
    archive("restore", snapshot, "restored").ok();
    sh("diff -r --no-dereference " + tree + " restored");
  }

  void killProvider(int index) {
    Shell.kill(LocalProcess.provider(folder.resolve("a/provider-" + index)));
  }

  /**
   * Deletes everything in the owner's folder except the key and {@code archive.yaml}, which lists
   * the providers.
   */
  void loseLocalState() {
    sh("find a/owner -mindepth 1 -maxdepth 1 ! -name keys ! -name archive.yaml -exec rm -r {} +");
  }

  /** Returns the text of a provider's entry in the owner's {@code archive.yaml}. */
  String providerEntry(int index) throws IOException {
    return "  - "
        + Files.readString(folder.resolve("a/owner/archive.yaml")).split("  - ", -1)[index + 1];
  }
}
