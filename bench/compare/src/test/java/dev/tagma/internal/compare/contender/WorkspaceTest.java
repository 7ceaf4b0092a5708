package dev.tagma.internal.compare.contender;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;

class WorkspaceTest {
  @Test
  void closingEndsTheProcessesAndDeletesTheFolderAndNothingStartsAfterwards() throws Exception {
    Workspace workspace = new Workspace();
    ProcessHandle process = workspace.start("cat", List.of("cat")).handle();

    workspace.close();

    assertThat(process.isAlive()).isFalse();
    assertThat(workspace.folder()).doesNotExist();
    assertThatThrownBy(() -> workspace.start("cat", List.of("cat")))
        .hasMessageContaining("interrupted");
  }

  @Test
  void aServerThatEndsWhileItStartsIsReportedWithItsOutput() throws Exception {
    try (Workspace workspace = new Workspace()) {
      Child server = workspace.start("the server", List.of("sh", "-c", "echo no disk >&2; exit 7"));

      assertThatThrownBy(() -> server.await("listen", () -> false))
          .hasMessageContainingAll("the server ended with status 7", "no disk");
    }
  }
}
