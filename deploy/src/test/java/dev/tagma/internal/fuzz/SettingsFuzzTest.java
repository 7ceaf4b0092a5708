package dev.tagma.internal.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.blocks.host.BlockServerFolder;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import dev.tagma.internal.system.compatibility.ReleasedSamples;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.testing.ByteMutations;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.usig.daemon.CounterToken;
import dev.tagma.internal.usig.tpm.TpmCertifier;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Fuzzes every kind of settings file, key file and public-key file. A damaged file must either be
 * read, or be refused with an exception that explains the fault to the user.
 */
class SettingsFuzzTest {
  @TempDir
  static Path folder;

  /** Reads one kind of file with the code that Tagma itself uses. */
  private interface FileParser {
    Object read(Path file) throws IOException;
  }

  @BeforeAll
  static void unpack() throws IOException {
    ReleasedSamples.FORMATS.unpack(new Shell(folder), folder);
  }

  static Stream<Arguments> files() {
    return Stream.of(
        fileCase("minbft/replica-0/replica.yaml", file -> ReplicaFolder.read(file.getParent())),
        fileCase(
            "minbft/replica-1/epochs/1",
            file -> EpochFolder.readAll(file.getParent().getParent())),
        fileCase("minbft/client/client.yaml", file -> ClientFolder.read(file.getParent())),
        fileCase("minbft/usig-0/token", CounterToken::read),
        fileCase("minbft.anchor", file -> Anchor.parse(Files.readString(file, ISO_8859_1))),
        fileCase("minzyzzyva/cluster.yaml", file -> ClusterFile.read(file.getParent())),
        fileCase("minzyzzyva/usig-0/tpm.yaml", file -> new TpmCertifier(file.getParent())),
        fileCase("tpm12/usig-0/enrolment.yaml", Enrolment::read),
        fileCase(
            "pbft/client/keys/tls.key", file -> new KeyFolder(file.getParent().getParent()).tls()),
        fileCase(
            "pbft/admin/keys/signing.key",
            file -> new KeyFolder(file.getParent().getParent()).signer()),
        fileCase(
            "zyzzyva/replica-1/data/recovery.yaml",
            file -> new RecoveryFiles(file.getParent().getParent()).last()),
        fileCase("replica-card.yaml", ReplicaPublicKeyFile::read),
        fileCase("client-card.yaml", ClientPublicKeyFile::read),
        fileCase("blocks/blocks.yaml", file -> BlockStoreFile.read(file.getParent())),
        fileCase("blocks/server-0/server.yaml", file -> BlockServerFolder.read(file.getParent())),
        fileCase("blocks/client/client.yaml", file -> BlockClientFolder.read(file.getParent())),
        fileCase("archive/owner/archive.yaml", file -> OwnerFolder.read(file.getParent())),
        fileCase(
            "archive/owner/keys/archive.key",
            file -> OwnerFolder.read(file.getParent().getParent())),
        fileCase(
            "archive/provider-0/provider.yaml", file -> ProviderFolder.read(file.getParent())));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("files")
  void aDamagedFileIsReadOrRefusedWithAConfigurationError(String name, FileParser parser)
      throws IOException {
    Path file = folder.resolve(name);
    byte[] original = Files.readAllBytes(file);
    if (name.endsWith("tpm.yaml")) {
      new Shell(folder).requireToolsFor(UsigBackend.TPM2);
    }
    parser.read(file);
    // Most bytes of a YAML file are comments. They are removed, so that the mutations hit the
    // settings.
    byte[] withoutComments = name.endsWith(".yaml")
        ? new String(original, UTF_8).replaceAll("(?m)^ *#.*\n", "").getBytes(UTF_8)
        : original;
    try {
      for (byte[] bytes : ByteMutations.mutatedCopies(withoutComments, 100).toList()) {
        Files.write(file, bytes);
        assertThat(catchThrowable(() -> parser.read(file)))
            .as(() -> new String(bytes, ISO_8859_1))
            .matches(failure -> failure == null
                || failure instanceof ConfigException
                || failure instanceof CounterRefusedException);
      }
    } finally {
      Files.write(file, original);
    }
  }

  private static Arguments fileCase(String name, FileParser parser) {
    return Arguments.of(name, parser);
  }
}
