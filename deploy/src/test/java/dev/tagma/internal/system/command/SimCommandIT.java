package dev.tagma.internal.system.command;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the {@code tagma sim} command: its summary of random runs, its sequence diagrams, and how
 * it checks its options.
 */
@Tag("long")
class SimCommandIT extends ShellTestBase {
  @Test
  void seedsRunAndTheirCoverageIsCounted() {
    Shell.CommandResult result =
        shell.tagma("sim", "--protocol", "minbft", "--f", "2", "--seeds", "1..4");

    assertThat(result.ok())
        .containsSubsequence(
            "f=2 kept every property on 4 seeds",
            "view change",
            "state transfer",
            "resumption",
            "a write takes 4 one-way delays");
    assertThat(result.err()).isEmpty();
  }

  @Test
  void theTraceOfARunWithEpochsShowsHowAnEpochEnds() throws IOException {
    shell
        .tagma("sim", "--protocol", "minbft", "--epochs", "--seeds", "1", "--trace", "e.html")
        .ok();

    assertThat(Files.readString(folder.resolve("e.html")))
        .contains(
            "ASK-READY",
            "submits the change to epoch 1",
            "ENDORSEMENT",
            "EPOCH-CERTIFICATES to epoch 1");
  }

  @Test
  void twoProcessesDrawTheSameTraceForOneSeed() throws IOException {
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
    shell.tagma("sim", "--protocol", "minbft", "--seeds", "1-5").assertFailed(2, "like 1..100");
    shell.tagma("sim", "--protocol", "minbft", "--seeds", "5..1").assertFailed(2, "1..5");
    shell
        .tagma("sim", "--protocol", "minbft", "--seeds", "1..5", "--trace", "t.html")
        .assertFailed(2, "one seed");
  }
}
