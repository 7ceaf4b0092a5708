package dev.tagma.internal.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DiskSpaceTest {
  @ParameterizedTest(name = "{0} MiB, {1} free, with a folder of {2}: {3}")
  @CsvSource({
    "252000, 5000, 1, false",
    "252000, 1000, 1, true",
    "252000, 5000, 200000, true",
    "16000000, 2000, 100, false",
    "16000000, 500000, 10000000, true",
    "2000, 500, 100, false",
    "2000, 150, 100, true",
    "300, 100, 100, true"
  })
  void theNeededFreeSpaceDependsOnTheSizesOfTheFolderAndTheDisk(
      long total, long free, long folder, boolean nearlyFull) {
    assertThat(new DiskSpace(total << 20, free << 20, folder << 20).isNearlyFull())
        .isEqualTo(nearlyFull);
  }

  @Test
  void aLinkIsMeasuredAtItsTargetAndAMissingFolderIsNotMeasured(@TempDir Path folder)
      throws IOException {
    Path elsewhere = Files.createDirectory(folder.resolve("elsewhere"));
    Files.write(elsewhere.resolve("table"), new byte[1_000]);

    DiskSpace space = DiskSpace.of(Files.createSymbolicLink(folder.resolve("state"), elsewhere))
        .orElseThrow();

    assertThat(space.folderBytes()).isEqualTo(1_000);
    assertThat(space.total()).isEqualTo(Files.getFileStore(elsewhere).getTotalSpace());
    assertThat(DiskSpace.of(folder.resolve("missing"))).isEmpty();
  }
}
