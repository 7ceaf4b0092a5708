package dev.tagma.internal.archive.owner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class OwnerFolderTest {
  private static final String BUCKET = "  - bucket: b\n    endpoint: http://127.0.0.1:9\n";

  @TempDir
  Path folder;

  @BeforeEach
  void write() throws IOException {
    String provider = OwnerFolder.providerEntry(
        new Address("127.0.0.1", 9),
        new KeyFolder(folder.resolve("provider")).generate("provider"));
    OwnerFolder.write(
        folder,
        OwnerFolder.createKey(folder),
        2,
        RetentionPolicy.upTo(3653),
        List.of(provider, BUCKET));
  }

  @Test
  void aByteOrderMarkCrlfAndAnotherKeySpellingChangeNothing() throws IOException {
    OwnerFolder clean = OwnerFolder.read(folder);
    for (String file : List.of(OwnerFolder.FILE, "keys/archive.key")) {
      Files.writeString(
          folder.resolve(file),
          "\uFEFF"
              + Files.readString(folder.resolve(file))
                  .replace("keep-days", "Keep_Days")
                  .replace("\n", "\r\n\r\n"));
    }
    assertThat(OwnerFolder.read(folder))
        .extracting(OwnerFolder::providerConfigs, OwnerFolder::retention)
        .containsExactly(clean.providerConfigs(), clean.retention());
  }

  @Test
  void aTenYearRetentionPolicyIsReadBackUnchanged() {
    assertThat(OwnerFolder.read(folder).retention().days().values())
        .containsExactly(7, 14, 62, 366, 3653);
  }

  @Test
  void aMissingLongRetentionTierIsAnErrorAndIsNotGuessed() throws IOException {
    Path file = folder.resolve(OwnerFolder.FILE);
    Files.writeString(
        file, Files.readString(file).replace("  yearly: 3653\n", "").replace("  daily: 14\n", ""));
    RetentionPolicy retention = OwnerFolder.read(folder).retention();
    assertThatThrownBy(() -> retention.expiry(0, List.of()))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("under keep-days add 'yearly: 3653', or other numbers");
  }

  @Test
  void theKeyOfAnotherArchiveIsRejected() throws IOException {
    Files.delete(folder.resolve("keys/archive.key"));
    OwnerFolder.createKey(folder);
    assertThatThrownBy(() -> OwnerFolder.read(folder))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("archive.key is the wrong key");
  }

  @ParameterizedTest
  @CsvSource(delimiter = '|', textBlock = """
      need: 2 | need: 3 | from 1 to 2
      all: 7 | all: 0 | from 1 to 36500
      weekly | weakly | did you mean 'weekly'
      http:// | ftp:// | must be a URL
      endpoint | access-key | 'secret-key' is missing
      endpoint | host | unknown key 'host'
      """)
  void aWrongSettingIsNamedInTheError(String right, String wrong, String problem)
      throws IOException {
    Files.writeString(
        folder.resolve(OwnerFolder.FILE),
        Files.readString(folder.resolve(OwnerFolder.FILE)).replace(right, wrong));
    assertThatThrownBy(() -> OwnerFolder.read(folder))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(problem);
  }
}
