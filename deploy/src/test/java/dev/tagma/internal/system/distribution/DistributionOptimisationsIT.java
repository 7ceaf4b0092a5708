package dev.tagma.internal.system.distribution;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/**
 * Tests the distribution's two optimisations: native libraries that ship unpacked, and the JVM's
 * class data sharing. Each must take effect where it can, and must not stop Tagma where it cannot.
 */
@Tag("nightly")
class DistributionOptimisationsIT extends ShellTestBase {
  @Test
  void theDemoRunsWhereTheUnpackedAndOptionalNativeLibrariesDoNotLoad() throws IOException {
    Path home = Distribution.unpack(shell, folder.resolve("opt"));
    try (Stream<Path> unpacked = Files.list(home.resolve("lib/linux-x86_64"))) {
      for (Path file : unpacked.toList()) {
        byte[] library = Files.readAllBytes(file);
        // Sets the machine type in the library's ELF header to SPARC, so that the library cannot be
        // loaded.
        library[18] = 43;
        Files.write(file, library);
      }
    }
    Path scratch = Files.createDirectory(folder.resolve("tmp"));
    shell.export(
        "TAGMA_OPTS",
        "-XX:TieredStopAtLevel=1 -Dio.netty.transport.noNative=true -Dio.netty.handler.ssl.noOpenSsl=true"
            + " -Djava.io.tmpdir="
            + scratch);

    assertThat(shell.run(home + "/bin/tagma", "demo").ok()).contains("the same state root");
    // The replicas fell back to extracting RocksDB's library from its jar. The primary, which the
    // demo killed, has left its extracted copy behind.
    assertThat(scratch).isDirectoryRecursivelyContaining("glob:**librocksdbjni*");
  }

  @Test
  @EnabledOnOs(value = OS.LINUX, architectures = "amd64")
  void aReplicaLoadsEveryUnpackedNativeLibrary() throws IOException {
    shell.init("c");
    shell.tagma("up", "c").ok();
    shell.kv("put", "key", "value").ok();

    assertThat(Files.readString(Path.of("/proc/" + shell.replicaProcess(0).pid() + "/maps")))
        .contains(
            "linux-x86_64/librocksdbjni",
            "linux-x86_64/libamazonCorrettoCryptoProvider",
            "linux-x86_64/libnetty_tcnative",
            "linux-x86_64/libnetty_transport_native_epoll");
  }

  @Test
  void anInstallationUsesClassDataSharingAndStillRunsAfterItIsMoved() throws IOException {
    Path home = Distribution.unpack(shell, folder.resolve("first"));
    assertThat(shell.run(home + "/libexec/share-classes").ok()).isEmpty();
    shell.export("TAGMA_OPTS", "-Xlog:class+load");
    assertThat(shell.run(home + "/bin/tagma", "--version").ok())
        .contains("cli.Main source: shared objects file");

    Path moved = Files.move(home, folder.resolve("second"));
    shell.export("TAGMA_OPTS", "");

    assertThat(shell.run(moved + "/bin/tagma", "--version"))
        .isEqualTo(new Shell.CommandResult(0, "tagma " + Distribution.VERSION + "\n", ""));
  }
}
