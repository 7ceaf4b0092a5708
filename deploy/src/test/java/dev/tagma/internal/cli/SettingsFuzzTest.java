package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.internal.archive.owner.OwnerFolder;
import dev.tagma.internal.archive.provider.ProviderFolder;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.blocks.host.ServerFolder;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.Anchor;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.server.ClientCard;
import dev.tagma.internal.server.RecoveryFiles;
import dev.tagma.internal.server.ReplicaCard;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.testing.Damage;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Token;
import dev.tagma.internal.usig.tpm.TpmCertifier;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Whatever becomes of a member's file, it is read, or refused with a reason. */
class SettingsFuzzTest {
  @TempDir
  static Path folder;

  private interface Reader {
    Object read(Path file) throws IOException;
  }

  @BeforeAll
  static void unpack() throws IOException {
    Released.FORMATS.unpack(new Shell(folder), folder);
  }

  static Stream<Arguments> files() {
    return Stream.of(
        file("minbft/replica-0/replica.yaml", file -> ReplicaFolder.read(file.getParent())),
        file(
            "minbft/replica-1/epochs/1",
            file -> EpochFolder.readAll(file.getParent().getParent())),
        file("minbft/client/client.yaml", file -> ClientFolder.read(file.getParent())),
        file("minbft/usig-0/token", Token::read),
        file("minbft.anchor", file -> Anchor.parse(Files.readString(file, ISO_8859_1))),
        file("minzyzzyva/cluster.yaml", file -> ClusterFile.read(file.getParent())),
        file("minzyzzyva/usig-0/tpm.yaml", file -> new TpmCertifier(file.getParent())),
        file("tpm12/usig-0/enrolment.yaml", Enrolment::read),
        file("pbft/client/keys/tls.key", file -> new KeyFolder(file.getParent().getParent()).tls()),
        file(
            "pbft/admin/keys/signing.key",
            file -> new KeyFolder(file.getParent().getParent()).signer()),
        file(
            "zyzzyva/replica-1/data/recovery.yaml",
            file -> new RecoveryFiles(file.getParent().getParent()).last()),
        file("replica-card.yaml", ReplicaCard::read),
        file("client-card.yaml", ClientCard::read),
        file("blocks/blocks.yaml", file -> StoreFile.read(file.getParent())),
        file("blocks/server-0/server.yaml", file -> ServerFolder.read(file.getParent())),
        file("blocks/client/client.yaml", file -> BlockClientFolder.read(file.getParent())),
        file("archive/owner/archive.yaml", file -> OwnerFolder.read(file.getParent())),
        file(
            "archive/owner/keys/archive.key",
            file -> OwnerFolder.read(file.getParent().getParent())),
        file("archive/provider-0/provider.yaml", file -> ProviderFolder.read(file.getParent())));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("files")
  void damageIsNeverMoreThanAConfigurationError(String name, Reader reader) throws IOException {
    Path file = folder.resolve(name);
    byte[] real = Files.readAllBytes(file);
    if (name.endsWith("tpm.yaml")) {
      new Shell(folder).requireFor(UsigBackend.TPM2);
    }
    reader.read(file);
    // Most bytes of a YAML file are comments.
    byte[] bare = name.endsWith(".yaml")
        ? new String(real, UTF_8).replaceAll("(?m)^ *#.*\n", "").getBytes(UTF_8)
        : real;
    try {
      for (byte[] bytes : Damage.copies(bare, 100).toList()) {
        Files.write(file, bytes);
        assertThat(catchThrowable(() -> reader.read(file)))
            .as(() -> new String(bytes, ISO_8859_1))
            .matches(failure -> failure == null
                || failure instanceof ConfigException
                || failure instanceof Refusal);
      }
    } finally {
      Files.write(file, real);
    }
  }

  private static Arguments file(String name, Reader reader) {
    return Arguments.of(name, reader);
  }
}
