package dev.tagma.internal.replica.time;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.UsigKeys;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BatchClockTest {
  private static final long START = 1_700_000_000_000L;
  private static final long DAY = 86_400_000;

  private long elapsed;
  private long hostClockError;
  private final SteadyClock steady = new SteadyClock(new Clock() {
    @Override
    public long wallMillis() {
      return START + elapsed + hostClockError;
    }

    @Override
    public long elapsedMillis() {
      return elapsed;
    }
  });

  private BatchClock clock;

  @BeforeEach
  void open(@TempDir Path folder) throws IOException {
    ProtocolKind protocol = ProtocolKind.MINBFT;
    clock = new BatchClock(
        steady,
        ClusterCreator.create(
            folder,
            ClusterPlan.local(
                protocol,
                1,
                "null",
                new UsigKeys(UsigBackend.NONSECURE, UsigForm.HMAC),
                Durability.SYNC)));
  }

  @Test
  void aSmallStepOfTheHostClockIsFollowedAtOnce() {
    hostClockError = 3_000;

    assertThat(clock.now()).isEqualTo(START + 3_000);
    assertThat(clock.read().jumpWarning()).isEmpty();
  }

  @Test
  void aJumpOfTheHostClockIsFollowedOnlyAfterFiveMinutes() {
    hostClockError = DAY;
    assertThat(clock.read().jumpWarning())
        .hasValueSatisfying(text -> assertThat(text).contains("ahead by 24h"));
    elapsed = SteadyClock.JUMP_LASTS_MILLIS - 1;
    assertThat(clock.now()).isEqualTo(START + elapsed);

    elapsed++;
    assertThat(clock.now()).isEqualTo(START + elapsed + DAY);
  }

  @Test
  void aSecondJumpRestartsTheWaitBeforeItIsFollowed() {
    hostClockError = DAY;
    clock.now();
    elapsed = SteadyClock.JUMP_LASTS_MILLIS;
    hostClockError = 365 * DAY;
    assertThat(clock.now()).isEqualTo(START + elapsed);

    hostClockError = 0;
    assertThat(clock.read().jumpWarning()).isEmpty();
  }

  @Test
  void aBackupWhoseHostWasSuspendedAcceptsThePresentTime() {
    hostClockError = DAY;

    assertThat(clock.latest()).isEqualTo(START + DAY + Host.SKEW_MILLIS);
  }

  @Test
  void anAgreedTimeAheadOfTheClockAdvancesToTheRunningTimeOfAQuorum() {
    clock.onAgreed(START + DAY);
    elapsed = 100_000;
    assertThat(clock.takeReport()).hasValue(START + DAY + 99_000);
    assertThat(clock.now()).isEqualTo(START + DAY);

    clock.onReport(new ReplicaId(1), START + DAY + 50_020);
    assertThat(clock.now()).isEqualTo(START + DAY + 50_000);

    clock.onAgreed(START + elapsed);
    assertThat(clock.now()).isEqualTo(START + elapsed);
    assertThat(clock.latest()).isEqualTo(START + elapsed + Host.SKEW_MILLIS);
  }

  @Test
  void aByzantinePrimaryCannotPushTheAgreedTimeAheadByMoreThanTheSkew() {
    for (elapsed = 0; elapsed < 100_000; elapsed += 7) {
      clock.onReport(new ReplicaId(0), START + 365 * DAY);
      clock.onReport(new ReplicaId(1), clock.read().agreed());
      clock.onAgreed(clock.latest());
    }

    assertThat(clock.latest()).isEqualTo(START + elapsed + Host.SKEW_MILLIS);
  }
}
