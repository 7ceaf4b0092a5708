package dev.tagma.internal.replica;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.stage.Crew;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.util.Clock;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class NotaryTest {

  private static final ReplicaId SUBJECT = new ReplicaId(1);

  @Test
  @Timeout(30)
  void visitsThatWaitAreBoundedKeepNoMemberOutAndGiveTheirPlacesBack() throws InterruptedException {
    SimKeys keys = new SimKeys(ProtocolKind.PBFT, 1, 0, Cadence.DEFAULT, UsigForm.SIGNATURE);
    PublicKeys fresh = keys.newKeys();
    Ui ui = keys.usig(SUBJECT, 0)
        .createUi(1, PeerMessage.NewKey.statement(keys.cluster(), SUBJECT, fresh, true));
    PeerMessage.NewKey genuine = new PeerMessage.NewKey(fresh, true, ui);
    PeerMessage.NewKey forged = new PeerMessage.NewKey(fresh, false, ui);
    Crew crew = new Crew("notary", failure -> {});
    Crew.Station stage = crew.newStage();
    Notary notary = new Notary(keys.cluster(), keys.usig(new ReplicaId(0), 0), stage, Clock.SYSTEM);
    BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    for (int i = 0; i < 2 * Notary.WAITING_VISITS; i++) {
      notary.checkVisit(SUBJECT, forged, done -> heard.add("forged"));
    }
    assertThat(stage.queued()).isEqualTo(Notary.WAITING_VISITS);
    notary.check(SUBJECT, genuine, () -> heard.add("member"));
    stage.post(
        Visit.class, () -> notary.checkVisit(SUBJECT, genuine, done -> heard.add("visitor")));
    crew.start();
    try {
      assertThat(List.of(heard.take(), heard.take())).containsExactly("member", "visitor");
    } finally {
      crew.stop();
    }
  }
}
