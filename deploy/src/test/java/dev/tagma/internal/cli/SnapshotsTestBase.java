package dev.tagma.internal.cli;

import java.io.IOException;
import java.nio.file.Files;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A test of the archive {@code a}, which any two of three providers restore. */
abstract class SnapshotsTestBase extends ShellTestBase {
  int basePort;

  @BeforeEach
  void startProviders() {
    basePort = Shell.freePorts();
    shell
        .tagma(
            "archive", "init", "a", "--providers", "3", "--need", "2", "--base-port", "" + basePort)
        .ok();
    shell.tagma("archive", "up", "a").ok();
  }

  @AfterEach
  void stopProviders() {
    Thread.interrupted();
    shell.tagma("archive", "down", "a").ok();
  }

  Shell.Ran archive(String command, String... arguments) {
    return shell.tagma(
        Stream.concat(Stream.of("archive", command, "-c", "a/owner"), Stream.of(arguments))
            .toArray(String[]::new));
  }

  String sh(String script) {
    return shell.run("sh", "-ec", script).ok();
  }

  void assertRestores(String snapshot, String tree) {
    sh("rm -rf restored");
    archive("restore", snapshot, "restored").ok();
    sh("diff -r --no-dereference " + tree + " restored");
  }

  void killProvider(int index) {
    Shell.kill(LocalProcess.provider(folder.resolve("a/provider-" + index)));
  }

  /** Leaves the owner nothing but its key and its list of providers. */
  void loseLocalState() {
    sh("find a/owner -mindepth 1 -maxdepth 1 ! -name keys ! -name archive.yaml -exec rm -r {} +");
  }

  /** Returns a provider's entry in the owner's list. */
  String entryOf(int index) throws IOException {
    return "  - "
        + Files.readString(folder.resolve("a/owner/archive.yaml")).split("  - ", -1)[index + 1];
  }
}
