package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("long")
class SimIT extends ShellTestBase {
  @Test
  void seedsRunAndTheirCoverageIsCounted() {
    Shell.Ran ran = shell.tagma("sim", "--protocol", "minbft", "--f", "2", "--seeds", "1..4");

    assertThat(ran.ok())
        .containsSubsequence(
            "f=2 kept every property on 4 seeds",
            "view change",
            "state transfer",
            "resumption",
            "a write takes 4 one-way delays");
    assertThat(ran.err()).isEmpty();
  }

  @Test
  void aSeedWithEpochsIsDrawnWithTheirEnds() throws IOException {
    shell
        .tagma("sim", "--protocol", "minbft", "--epochs", "--seeds", "1", "--trace", "e.html")
        .ok();

    assertThat(Files.readString(folder.resolve("e.html")))
        .contains("ASK-READY", "decrees epoch 1", "ENDORSEMENT", "HANDOVERS to epoch 1");
  }

  @Test
  void aSeedIsDrawnTheSameByEveryProcess() throws IOException {
    List.of("a.html", "b.html")
        .forEach(file -> shell
            .tagma("sim", "--protocol", "zyzzyva", "--seeds", "3", "--trace", file)
            .ok());

    assertThat(folder.resolve("a.html")).hasSameBinaryContentAs(folder.resolve("b.html"));
    assertThat(Files.readString(folder.resolve("a.html")))
        .contains("seed 3", "Every property holds", "ORDER(v", "REPLY #");
  }

  @Test
  void badSeedsAreRefused() {
    shell.tagma("sim", "--protocol", "minbft", "--seeds", "1-5").failed(2, "like 1..100");
    shell.tagma("sim", "--protocol", "minbft", "--seeds", "5..1").failed(2, "1..5");
    shell
        .tagma("sim", "--protocol", "minbft", "--seeds", "1..5", "--trace", "t.html")
        .failed(2, "one seed");
  }
}
