package dev.tagma.internal.replica.recovery;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.stage.StageExecutor;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class RenewalCertifierTest {

  private static final ReplicaId RECOVERING = new ReplicaId(1);

  @Test
  @Timeout(30)
  void queuedRekeyRequestsAreBoundedKeepNoMemberOutAndFreeTheirRoomWhenRejected()
      throws InterruptedException {
    SimKeys keys =
        new SimKeys(ProtocolKind.PBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.SIGNATURE);
    PublicKeys freshKeys = keys.newKeys();
    UsigCertificate ui = keys.usig(RECOVERING, 0)
        .createUi(1, PeerMessage.NewKey.statement(keys.cluster(), RECOVERING, freshKeys, true));
    PeerMessage.NewKey genuine = new PeerMessage.NewKey(freshKeys, true, ui);
    PeerMessage.NewKey forged = new PeerMessage.NewKey(freshKeys, false, ui);
    StageExecutor stageExecutor = new StageExecutor("test", failure -> {});
    StageExecutor.ThreadedStage stage = stageExecutor.newStage("test");
    RenewalCertifier certifier =
        new RenewalCertifier(keys.cluster(), keys.usig(new ReplicaId(0), 0), stage, Clock.SYSTEM);
    BlockingQueue<String> accepted = new LinkedBlockingQueue<>();

    for (int i = 0; i < 2 * RenewalCertifier.MAX_QUEUED_REKEY_REQUESTS; i++) {
      certifier.verifyRekeyRequest(RECOVERING, forged, done -> accepted.add("forged"));
    }
    assertThat(stage.queued()).isEqualTo(RenewalCertifier.MAX_QUEUED_REKEY_REQUESTS);
    certifier.verify(RECOVERING, genuine, () -> accepted.add("member"));
    stage.post(
        RekeyRequest.class,
        () -> certifier.verifyRekeyRequest(
            RECOVERING, genuine, done -> accepted.add("rekey client")));
    stageExecutor.start();
    try {
      assertThat(List.of(accepted.take(), accepted.take()))
          .containsExactly("member", "rekey client");
    } finally {
      stageExecutor.stop();
    }
  }
}
