package dev.tagma.internal.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ClusterFileTest {
  @TempDir
  Path folder;

  private ClusterConfig cluster;
  private Path file;
  private String text;

  @BeforeEach
  void write() throws IOException {
    cluster = TestCluster.create(folder, 7400).cluster();
    ClusterFile.write(folder, cluster);
    file = folder.resolve(ClusterFile.NAME);
    text = Files.readString(file);
  }

  @Test
  void readsTheSameConfigurationInAnyEncodingOrSpelling() throws IOException {
    List<byte[]> forms = List.of(
        text.getBytes(UTF_8),
        text.replace("\n", "\r\n").getBytes(UTF_8),
        ("\ufeff" + text).getBytes(UTF_8),
        ("\ufeff" + text).getBytes(StandardCharsets.UTF_16LE),
        ("\ufeff" + text).getBytes(StandardCharsets.UTF_16BE),
        text.toUpperCase(Locale.ROOT).getBytes(UTF_8),
        ("---\n\n" + text.replace("\n", "  \n\n")).getBytes(UTF_8),
        text.replace("\"", "").strip().getBytes(UTF_8),
        text.replace("checkpoint-slots", "checkpoint_slots")
            .replace("usig-form", "usigForm")
            .getBytes(UTF_8));

    for (byte[] form : forms) {
      Files.write(file, form);
      assertThat(ClusterFile.read(folder)).isEqualTo(cluster);
    }
  }

  @ParameterizedTest
  @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
      protocol: minbft | protocl: minbft  | unknown key 'protocl'; did you mean 'protocol'?
      protocol: minbft | protocol: minbtf | unknown value 'minbtf'; did you mean 'minbft'?
      role: read-write | role: read-wirte | did you mean 'read-write'?
      port: 7401       | prot: 7401       | did you mean 'port'?
      port: 7401       | port: 70000      | '70000' is not a whole number from 1 to 65535
      port: 7401       | port: 7400       | an earlier entry has the same
      port: 7401       | port:            | must have a single value
      f: 1             | f: 2             | minbft with f=2 needs exactly 5 replicas, but 3 are given
      f: 1             | f: one           | 'one' is not a whole number
      f: 1             | f: [1]           | must have a single value
      f: 1             | f: *alias        | aliases are not supported
      f: 1             | EPOCH: 0         | is given twice
      format: 1        | format: 2        | this release reads format 1
      """)
  void aMistakeIsRefusedWithItsFileAndLine(String good, String bad, String advice)
      throws IOException {
    Files.writeString(file, text.replace(good, bad));
    long line =
        text.substring(0, text.indexOf(good)).chars().filter(c -> c == '\n').count() + 1;

    assertThatThrownBy(() -> ClusterFile.read(folder))
        .isInstanceOf(ConfigException.class)
        .hasMessageStartingWith(file + ":" + line + ": ")
        .hasMessageContaining(advice);
  }

  @Test
  void anyDamageIsAConfigurationError() throws IOException {
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 1000; i++) {
      byte[] bytes = text.getBytes(UTF_8);
      for (int edits = 0; edits < 3; edits++) {
        bytes[random.nextInt(bytes.length)] = (byte)
            (random.nextBoolean() ? random.nextInt() : "[{:-&*!\t\n\"".charAt(random.nextInt(10)));
      }
      Files.write(
          file,
          Arrays.copyOf(bytes, random.nextBoolean() ? bytes.length : random.nextInt(bytes.length)));
      try {
        ClusterFile.read(folder);
      } catch (ConfigException e) {
        assertThat(e).hasMessageContaining(file.toString());
        refused++;
      }
    }
    assertThat(refused).isGreaterThan(900);
  }

  @Test
  void theDigestCoversRolesButNotAddresses() throws IOException {
    Files.writeString(file, text.replace("127.0.0.1", "[::1]"));
    assertThat(ClusterFile.read(folder).digest()).isEqualTo(cluster.digest());

    Files.writeString(file, text.replace("read-write", "admin"));
    assertThat(ClusterFile.read(folder).digest()).isNotEqualTo(cluster.digest());
  }
}
