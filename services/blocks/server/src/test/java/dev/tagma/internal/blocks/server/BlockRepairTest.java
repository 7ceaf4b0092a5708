package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.client.Census;
import dev.tagma.internal.blocks.client.Exchange;
import dev.tagma.internal.blocks.client.Repair;
import dev.tagma.internal.codec.Digest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BlockRepairTest extends ScriptBase {
  private static final long WRITTEN = 20;

  private final SimUser admin = user(World.ADMIN);
  private final byte[] bytes = world.randomBytes((int) WRITTEN * World.BLOCK_BYTES);

  @BeforeEach
  void write() {
    admin.write(0, bytes);
    world.scheduler.runFor(10);
  }

  @Test
  void aServerThatIsSlowToConnectIsWaitedFor() {
    Exchange exchange = new Exchange(world.shape, world.clock, SimUser.TIMEOUT_MILLIS);
    List<Census> taken = new ArrayList<>();
    Census.take(exchange, taken::add, why -> {});
    world.scheduler.every(Exchange.TICK_MILLIS, taken::isEmpty, exchange::tick);
    world.scheduler.runFor(3_000);
    world.servers.forEach(
        server -> world.connect(World.ADMIN, exchange, server.index, server.desk()));
    world.scheduler.runFor(100);
    assertThat(taken).map(Census::serving).containsExactly(4L);
  }

  @Test
  void aSoundStoreIsOnlyRead() {
    calls.clear();
    assertThat(admin.repair(Repair.Mode.MEND))
        .isEqualTo(new Repair.Outcome(
            WRITTEN, Map.of(), Map.of(), 0, List.of(), Map.of(), Map.of(), Set.of()));
    assertThat(sent(Request.WriteBack.class)).isEmpty();
  }

  @Test
  void aCheckCountsCorruptFragmentsAndARepairMendsThem() {
    world.server(2).file.rot();
    for (Repair.Mode mode : List.of(Repair.Mode.CHECK, Repair.Mode.MEND)) {
      assertThat(admin.repair(mode).damaged()).isEqualTo(Map.of(2, WRITTEN));
    }
    assertThat(admin.repair(Repair.Mode.CHECK).damaged()).isEmpty();
    assertReadsWithout(0);
  }

  @Test
  void aServerThatLostItsDiskIsNotBelievedUntilItIsRebuilt() {
    world.server(1).loseDisk();
    // With one that lags and one that lies, it would make a quorum for the old block.
    world.server(3).conduct =
        (request, honestly) -> new Reply.Found(Commitment.INITIAL, false, false, Optional.empty());
    world.server(2).conduct = world.server(3).conduct;
    assertThatThrownBy(() -> user(World.READER).read(BLOCK))
        .hasMessageContaining("too few servers");
    world.servers.forEach(server -> server.conduct = SimServer.HONEST);
    assertThat(prepare(World.WRITER, 1, BLOCK, 0, a)).isEqualTo(Reply.Refusal.REBUILDING);

    assertThat(admin.repair(Repair.Mode.CHECK).rebuilt()).isEmpty();
    assertThat(admin.repair(Repair.Mode.MEND).rebuilt()).containsExactly(1);
    assertReadsWithout(0);
  }

  @Test
  void onlyAnAdminWhoKnowsOfThisLossAndOfEveryVolumeEndsARebuild() {
    SimServer server = world.server(0);
    server.loseDisk();
    Digest volumes = world.rules.catalogue().digest();
    Request.Rebuilt earlier = new Request.Rebuilt(server.condition().loss(), volumes);
    server.loseDisk();
    server.crash();
    server.start();
    long loss = server.condition().loss();
    assertThat(List.of(
            server.call(World.ADMIN, earlier),
            server.call(World.WRITER, new Request.Rebuilt(loss, volumes)),
            server.call(World.ADMIN, new Request.Rebuilt(loss, Stamp.ZEROS))))
        .containsOnly(Reply.Refusal.REBUILDING);
    assertThat(server.call(World.ADMIN, new Request.Rebuilt(loss, volumes))).isEqualTo(Reply.DONE);
  }

  @Test
  void whileAServerIsDownTheSpareGetsItsShare() {
    world.server(0).crash();
    world.scheduler.runFor(100);
    Repair.Outcome outcome = admin.repair(Repair.Mode.MEND);
    assertThat(outcome.absent()).isEqualTo(Map.of(0, "it is down"));
    assertThat(fragments()).containsOnly(WRITTEN);
  }

  @Test
  void aKeeperThatIgnoresWriteBacksIsLeftOutAndTheOthersAreMended() {
    world.server(0).file.rot();
    world.server(1).conduct = (request, honestly) ->
        request instanceof Request.WriteBack ? null : honestly.apply(request);
    Repair.Outcome outcome = admin.repair(Repair.Mode.MEND);
    assertThat(outcome.mended()).isEqualTo(Map.of(0, WRITTEN));
    assertThat(outcome.absent()).containsOnlyKeys(1);
  }

  @Test
  void serversThatAnswerLateOneAfterAnotherDoNotMakeAMendingTimeOut() {
    world.server(0).file.rot();
    world.server(0).conduct =
        (request, honestly) -> request instanceof Request.Commit ? null : honestly.apply(request);
    Map<Integer, Long> deafUntil = Map.of(1, 3_000L, 2, 7_000L, 3, 15_000L);
    deafUntil.forEach((server, millis) -> world.server(server).conduct = (request, honestly) ->
        request instanceof Request.WriteBack && world.scheduler.millis() < millis
            ? null
            : honestly.apply(request));
    assertThat(admin.repair(Repair.Mode.MEND).absent()).containsKey(0);
    assertThat(world.scheduler.millis()).isLessThan(SimUser.TIMEOUT_MILLIS / 2);
  }

  @Test
  void aKeeperWhoseGrantsTheSpareCannotUseDoesNotStopItsRebuild() {
    world.server(3).loseDisk();
    spoilTags(1, 3);
    world.scheduler.runFor(100);
    assertThat(admin.repair(Repair.Mode.MEND).rebuilt()).containsExactly(3);
  }

  @Test
  void aBlockBeyondRepairIsNamedAndHoldsUpOnlyTheEndOfARebuild() {
    world.server(0).loseDisk();
    world.server(1).conduct = (request, honestly) -> honestly.apply(
        request instanceof Request.Read read && read.block().equals(BLOCK)
            ? new Request.Read(BLOCK, false, Optional.empty())
            : request);
    world.scheduler.runFor(100);
    Repair.Outcome outcome = admin.repair(Repair.Mode.MEND);
    assertThat(outcome.unreadable()).containsExactly(BLOCK);
    assertThat(outcome.mended()).isEqualTo(Map.of(0, WRITTEN - 1));
    assertThat(outcome.rebuilt()).isEmpty();

    admin.zero(0, World.BLOCK_BYTES);
    assertThat(admin.repair(Repair.Mode.MEND).rebuilt()).containsExactly(0);
  }

  @Test
  void aRewriteFreesAbandonedWritesAndChangesNoByte() {
    grants(BLOCK, 2, a, 0, 1);
    grants(BLOCK.at(1_000), 1, a, 3);
    admin.repair(Repair.Mode.MEND);
    assertThat(staged()).containsExactly(1L, 1L, 0L, 1L);
    world.scheduler.runFor(Request.Rewrite.ABANDONED_AFTER_MILLIS);
    assertThat(admin.repair(Repair.Mode.REWRITE).rewritten()).isEqualTo(2);
    assertThat(staged()).containsOnly(0L);
    assertThat(admin.read(BLOCK.at(1_000))).isEqualTo(ZEROS);
    assertReadsWithout(3);
  }

  private void assertReadsWithout(int server) {
    world.server(server).crash();
    assertThat(user(World.READER).read(0, bytes.length)).isEqualTo(bytes);
  }
}
