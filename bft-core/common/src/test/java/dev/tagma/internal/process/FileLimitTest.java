package dev.tagma.internal.process;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.error.FatalException;
import org.junit.jupiter.api.Test;

class FileLimitTest {
  private final FileLimit files = new FileLimit(1024);

  @Test
  void portsShareTheDescriptorsThatFilesDoNotKeep() {
    files.addPort(50);
    assertThat(files.connectionsPerPort()).isEqualTo(512);

    FileLimit.Reservation second = files.addPort(50);
    assertThat(files.connectionsPerPort()).isEqualTo(256);

    FileLimit.Reservation reserved = files.reserve(464);
    assertThat(files.connectionsPerPort()).isEqualTo(200);

    second.close();
    second.close();
    reserved.close();
    assertThat(files.connectionsPerPort()).isEqualTo(512);
  }

  @Test
  void aReservationThatWouldStarveAPortIsRefusedAndTakesNothing() {
    files.addPort(300);

    assertThatThrownBy(() -> files.addPort(1))
        .isInstanceOf(FatalException.class)
        .hasMessageContainingAll("only 1024 files", "ulimit -n");
    assertThatThrownBy(() -> files.reserve(600)).isInstanceOf(FatalException.class);
    assertThat(files.connectionsPerPort()).isEqualTo(512);
  }

  @Test
  void eachFurtherServerOfAProcessGetsFewerRocksDbFiles() {
    assertThat(files.storeFiles()).isEqualTo(64);
    files.addPort(1);
    assertThat(files.storeFiles()).isEqualTo(32);
  }
}
