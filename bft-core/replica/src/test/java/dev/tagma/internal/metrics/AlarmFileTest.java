package dev.tagma.internal.metrics;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AlarmFileTest {
  private static final List<Bytes> EVIDENCE = List.of(Bytes.utf8("one"), Bytes.utf8("two"));

  @TempDir
  Path folder;

  @Test
  void eachAlarmIsKeptOnceWithItsEvidenceAcrossRestarts() {
    assertThat(open().first()).isEmpty();

    open().add("replica 0 was cloned", EVIDENCE);
    open().add("replica 0 was cloned", EVIDENCE);
    open().add("replica 2 was cloned", EVIDENCE);

    assertThat(folder.resolve("alarm")).hasContent("""
        format: 1
        alarm: replica 0 was cloned
        evidence: b25l
        evidence: dHdv
        alarm: replica 2 was cloned
        evidence: b25l
        evidence: dHdv
        """);
    assertThat(open().first())
        .contains("replica 0 was cloned. The evidence is in the file 'alarm' in its data folder");
  }

  @Test
  void movingTheFileAwayEndsTheAlarm() throws IOException {
    AlarmFile alarms = open();
    alarms.add("replica 0 was cloned", EVIDENCE);

    Files.move(folder.resolve("alarm"), folder.resolve("kept"));

    assertThat(alarms.first()).isEmpty();
  }

  @Test
  void aFileOfAnotherFormatIsAnAlarmToo() throws IOException {
    Files.writeString(folder.resolve("alarm"), "format: 2\nalarm: something new\n");

    assertThat(open().first().orElseThrow()).contains("this release cannot read");
  }

  @Test
  void anAlarmThatCannotBeWrittenStillShows() {
    AlarmFile alarms = new AlarmFile(folder.resolve("missing/alarm"));

    alarms.add("replica 0 was cloned", EVIDENCE);

    assertThat(alarms.first().orElseThrow()).startsWith("replica 0 was cloned");
  }

  private AlarmFile open() {
    return new AlarmFile(folder.resolve("alarm"));
  }
}
