package dev.tagma.internal.cli.launcher;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.system.fixture.ShellTestBase;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LocalProcessIT extends ShellTestBase {
  /** Tells the launcher where the distribution is, as {@code bin/tagma} does. */
  @BeforeEach
  void setHome() {
    System.setProperty("tagma.home", Path.of("target/tagma").toAbsolutePath().toString());
  }

  @AfterEach
  void clearHome() {
    System.clearProperty("tagma.home");
  }

  @Test
  void aCounterThatIsStartedTwiceAtOnceRunsOnceAndNeitherStartFails() throws Exception {
    shell.tagma("init", "c", "--protocol", "minbft").ok();
    List<LocalProcess> starts = List.of(
        LocalProcess.counter(folder.resolve("c/usig-0")),
        LocalProcess.counter(folder.resolve("c/usig-0")));
    LocalProcessGroup group = new LocalProcessGroup(starts);
    try {
      for (LocalProcess start : starts) {
        start.start(true);
      }
      group.start(true);

      group.checkAlive();
      assertThat(starts).filteredOn(LocalProcess::wasStartedHere).hasSize(1);
      assertThat(starts.get(0).handle()).isPresent().isEqualTo(starts.get(1).handle());
    } finally {
      starts.forEach(LocalProcess::kill);
    }
  }
}
