package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import dev.tagma.internal.blocks.PrepareAck;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.client.StoreRepair;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Scripted tests of rewrites that run concurrently with other clients' calls. Each test starts with
 * a block that holds the bytes {@code a}.
 */
class BlockRewriteTest extends ScriptedStoreFixture {
  private static final long ABANDONED_MILLIS = BlockRequest.Rewrite.ABANDONED_AFTER_MILLIS + 100;

  private final SimBlockClient admin = newClient(SimBlockStore.ADMIN);
  private final SimBlockClient writer = newClient(SimBlockStore.WRITER);

  @BeforeEach
  void write() {
    writer.write(BLOCK, a);
    sim.scheduler.runFor(ABANDONED_MILLIS);
  }

  @ParameterizedTest
  @CsvSource({"false, false", "true, false", "false, true", "true, true"})
  void aWriteAtAnyMomentOfARewriteSucceedsAndIsNotUndone(
      boolean hasAbandonedWrite, boolean hasByzantineServer) {
    for (int micros = 0; micros < 16_000; micros += 100) {
      sim.server(2).behaviour =
          hasByzantineServer ? claimsAbandonedWrites(1) : SimBlockServer.CORRECT;
      if (hasAbandonedWrite) {
        IntStream.range(0, 3)
            .forEach(server -> prepare(SimBlockStore.BYZANTINE, server, BLOCK, 0, b));
      }
      sim.scheduler.runFor(ABANDONED_MILLIS);
      CompletableFuture<Object> repair = new CompletableFuture<>();
      sim.scheduler.after(
          Math.max(0, 4_000 - micros),
          () -> admin.startRepair(StoreRepair.Mode.REWRITE, repair::complete, repair::complete));
      byte[] value = sim.randomBlock();
      CompletableFuture<Object> write = new CompletableFuture<>();
      sim.scheduler.after(
          micros,
          () -> writer.volumes.write(
              SimBlockStore.VOLUME, 0, value, () -> write.complete("done"), write::complete));
      sim.scheduler.runUntil(
          () -> repair.isDone() && write.isDone(), 10 * SimBlockClient.TIMEOUT_MILLIS);

      assertThat(write).isCompletedWithValue("done");
      assertThat(repair.getNow(null)).isInstanceOfSatisfying(StoreRepair.Outcome.class, outcome -> {
        assertThat(outcome.absent()).isEmpty();
        assertThat(outcome.unreadable()).isEmpty();
      });
      if (hasByzantineServer) {
        sim.server(2).behaviour = SILENT;
      }
      assertThat(writer.read(BLOCK)).as("after %s microseconds", micros).isEqualTo(value);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRewriteThatAByzantineServerProvokesOnABlockInUseHarmsNoLaterCall(
      boolean isLaterDigestLower) {
    writer.write(BLOCK, a);
    sim.scheduler.runFor(1_000);
    sim.server(2).behaviour = claimsAbandonedWrites(1);
    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REWRITE);
    sim.scheduler.runFor(100);
    assertThat(outcome.skipped()).containsOnlyKeys(BLOCK);
    assertThat(outcome.absent()).isEmpty();
    assertThat(sim.servers)
        .allMatch(server -> server.blockRecord(BLOCK).fence().equals(WriteTimestamp.INITIAL));

    byte[] later = blockWithDigest(isLaterDigestLower);
    sim.server(2).behaviour = (request, correctServer) ->
        request instanceof BlockRequest.Commit ? null : correctServer.apply(request);
    writer.write(BLOCK, later);
    sim.server(2).crash();
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(later);
    outcome = admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(outcome.absent()).containsOnlyKeys(2);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(outcome.unreadable()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRewriteThatIsCutShortWithOneFenceHarmsNoLaterCall(boolean isLaterDigestLower) {
    // With more than MAX_ABANDONED numbers abandoned, a writer would choose the same number as the
    // rewrite, had the probe not reserved it.
    for (long number = 2; number < 30; number++) {
      prepareAt(BLOCK, number, b, 0, 1, 2);
    }
    sim.scheduler.runFor(ABANDONED_MILLIS);
    for (int server = 0; server < 3; server++) {
      sim.server(server).behaviour = (request, correctServer) ->
          request instanceof BlockRequest.Rewrite rewrite && !rewrite.isProbe()
              ? null
              : correctServer.apply(request);
    }
    admin.startRepair(StoreRepair.Mode.REWRITE, outcome -> {}, why -> {});
    assertThat(sim.scheduler.runUntil(
            () -> sim.server(3).blockRecord(BLOCK).fence().number() > 0, 5_000))
        .isTrue();
    admin.crash();

    byte[] later = blockWithDigest(isLaterDigestLower);
    writer.write(BLOCK, later);
    sim.server(2).crash();
    assertThat(newClient(SimBlockStore.READER).read(BLOCK)).isEqualTo(later);
  }

  @Test
  void aServerWithAFenceOnOneBlockHasItsOtherBlocksRepairedAndARewriteClearsTheFence() {
    writer.write(BLOCK.withIndex(100), a);
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 2, b, 0, 1, 2);
    rewrite(3, timestamp(1, a), 2);
    rewrite(3, timestamp(1, a), 3);
    IntStream.range(0, 3).forEach(server -> commit(server, BLOCK, timestamp(2, b), acks));
    Map<Integer, PrepareAck> missed = prepareAt(BLOCK.withIndex(100), 2, b, 0, 1, 2);
    IntStream.range(0, 3)
        .forEach(server -> commit(server, BLOCK.withIndex(100), timestamp(2, b), missed));

    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REPAIR);
    assertThat(outcome.absent()).isEmpty();
    assertThat(outcome.skipped()).containsOnlyKeys(BLOCK);
    assertThat(outcome.damaged()).isEqualTo(Map.of(3, 2L));
    assertThat(outcome.repaired()).isEqualTo(Map.of(3, 1L));

    sim.scheduler.runFor(ABANDONED_MILLIS);
    outcome = admin.repair(StoreRepair.Mode.REWRITE);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(outcome.repaired()).isEqualTo(outcome.damaged());
    sim.server(2).crash();
    assertThat(writer.read(BLOCK)).isEqualTo(b);
  }

  @ParameterizedTest
  @ValueSource(longs = {0, 2})
  void aByzantineServerCausesNoMoreRewritesThanTheStagedWritesThatItReported(long claimed) {
    writer.write(0, sim.randomBytes(10 * SimBlockStore.BLOCK_BYTES));
    sim.scheduler.runFor(ABANDONED_MILLIS);
    sim.server(2).behaviour = claimsAbandonedWrites(claimed);
    StoreRepair.Outcome outcome = admin.repair(StoreRepair.Mode.REWRITE);
    assertThat(outcome.rewritten()).isEqualTo(claimed);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(sent(BlockRequest.Rewrite.class).stream()
            .map(BlockRequest.Rewrite::block)
            .distinct())
        .hasSize((int) claimed);
  }

  @Test
  void aBlockIsSkippedWhileAServerIsDownOrHasJustStarted() {
    prepareAt(BLOCK, 2, b, 0, 1, 2);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    sim.server(3).crash();
    sim.scheduler.runFor(100);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).skipped()).containsOnlyKeys(BLOCK);
    sim.server(3).start();
    sim.scheduler.runFor(1_000);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).skipped()).containsOnlyKeys(BLOCK);
    assertThat(sent(BlockRequest.Rewrite.class)).allMatch(BlockRequest.Rewrite::isProbe);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).rewritten()).isEqualTo(1);
  }

  @Test
  void aWriteThatWasStalledAcrossARewriteFails() {
    sim.servers.forEach(server -> server.behaviour = (request, correctServer) ->
        request instanceof BlockRequest.Commit commit && commit.timestamp().equals(timestamp(2, b))
            ? null
            : correctServer.apply(request));
    CompletableFuture<Object> write = new CompletableFuture<>();
    writer.volumes.write(SimBlockStore.VOLUME, 0, b, () -> write.complete("done"), write::complete);
    sim.scheduler.runFor(2 * ABANDONED_MILLIS);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).rewritten()).isEqualTo(1);

    // Restart all servers, to check that the fences are on disk. The writer sends its commit again
    // when it has reconnected.
    for (SimBlockServer server : sim.servers) {
      server.behaviour = SimBlockServer.CORRECT;
      server.crash();
      server.start();
    }
    sim.scheduler.runFor(2_000);
    assertThat(write.getNow("not ended"))
        .asString()
        .contains("cancelled the block's unfinished writes");
    assertThat(writer.read(BLOCK)).isEqualTo(a);
    writer.write(BLOCK, b);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aBlockWithAWriteUnderWayIsNotRewritten() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 2, b, 0, 1, 2);
    assertThat(admin.repair(StoreRepair.Mode.REWRITE).rewritten()).isZero();
    assertThat(
            IntStream.range(0, 4).mapToObj(server -> commit(server, BLOCK, timestamp(2, b), acks)))
        .containsOnly(BlockReply.DONE);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aServerRefusesARewriteOfAnOldVersionOrFromANonAdmin() {
    WriteTimestamp old = latest(0);
    writer.write(BLOCK, b);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    assertThat(rewrite(0, old, 0)).isEqualTo(BlockReply.Refusal.IN_USE);
    assertThat(sim.server(0).call(SimBlockStore.WRITER, request(0, latest(0), 0)))
        .isEqualTo(BlockReply.Refusal.NOT_ADMIN);
  }

  @Test
  void aRewriteThatIsCutShortStopsNoWriteHoweverHighItsNumber() {
    for (long number = 2; number < 30; number++) {
      for (int server = 0; server < 4; server++) {
        assertThat(rewrite(server, timestamp(1, a), number))
            .isInstanceOf(BlockReply.Prepared.class);
      }
    }
    assertThat(writer.read(BLOCK)).isEqualTo(a);
    writer.write(BLOCK, b);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aRewriteThatIsCutShortWhileAStalledWriteCommitsIsFinishedByTheNext() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 2, b, 0, 1, 2);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    rewrite(0, timestamp(1, a), 3);
    rewrite(1, timestamp(1, a), 3);
    assertThat(
            IntStream.range(0, 4).mapToObj(server -> commit(server, BLOCK, timestamp(2, b), acks)))
        .containsExactly(
            BlockReply.Refusal.FENCED, BlockReply.Refusal.FENCED, BlockReply.DONE, BlockReply.DONE);
    assertThatThrownBy(() -> writer.read(BLOCK)).hasMessageContaining("repair --rewrite");

    assertThat(admin.repair(StoreRepair.Mode.REWRITE).unreadable()).isEmpty();
    assertThat(writer.read(BLOCK)).isEqualTo(b);
    assertThat(stagedCounts()).containsOnly(0L);
  }

  @Test
  void aReadWhoseWriteBackIsFencedReturnsTheRewrittenVersion() {
    Map<Integer, PrepareAck> acks = prepareAt(BLOCK, 2, b, 0, 1, 2);
    commit(0, BLOCK, timestamp(2, b), acks);
    commit(1, BLOCK, timestamp(2, b), acks);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    SimBlockClient reader = newClient(SimBlockStore.READER);
    byte[] into = new byte[SimBlockStore.BLOCK_BYTES];
    CompletableFuture<Object> read = new CompletableFuture<>();
    reader.volumes.read(SimBlockStore.VOLUME, 0, into, () -> read.complete("done"), read::complete);
    sim.scheduler.runUntil(() -> !sent(BlockRequest.WriteBack.class).isEmpty(), 5_000);

    Map<Integer, PrepareAck> rewriteAcks = new TreeMap<>();
    for (int server = 0; server < 3; server++) {
      BlockRequest.Prepare prepare = new BlockRequest.Prepare(
          BLOCK, timestamp(3, b), List.of(), sim.encode(b).payloadFor(server));
      BlockReply prepared = sim.server(server)
          .call(SimBlockStore.ADMIN, new BlockRequest.Rewrite(timestamp(2, b), false, prepare));
      rewriteAcks.put(server, ((BlockReply.Prepared) prepared).ack());
    }
    IntStream.range(0, 4).forEach(server -> commit(server, BLOCK, timestamp(3, b), rewriteAcks));
    sim.scheduler.runFor(5_000);
    assertThat(read).isCompletedWithValue("done");
    assertThat(into).isEqualTo(b);
  }

  @Test
  void anAdminAtItsLimitOfStagedWritesCanStillFreeThem() {
    for (int index = 1; index <= SimBlockStore.STAGED_PER_CLIENT; index++) {
      for (int server = 0; server < 3; server++) {
        prepare(SimBlockStore.ADMIN, server, BLOCK.withIndex(index), 0, b);
      }
    }
    prepareAt(BLOCK, 2, b, 0, 1, 2);
    sim.scheduler.runFor(ABANDONED_MILLIS);
    assertThatThrownBy(() -> admin.write(BLOCK, a)).hasMessageContaining("too many unfinished");
    sim.scheduler.runFor(ABANDONED_MILLIS);
    admin.repair(StoreRepair.Mode.REWRITE);
    assertThat(stagedCounts()).containsOnly(0L);
    assertThat(admin.read(BLOCK)).isEqualTo(a);
  }

  /**
   * Returns the behaviour of a Byzantine server that reports abandoned writes for every block, and
   * reports {@code staged} staged writes in its status.
   */
  private static SimBlockServer.Behaviour claimsAbandonedWrites(long staged) {
    return (request, correctServer) -> {
      BlockReply reply = correctServer.apply(request);
      if (reply instanceof BlockReply.ServerStatus real) {
        return new BlockReply.ServerStatus(real.blocks(), real.fragments(), staged, real.lossId());
      }
      return reply instanceof BlockReply.ReadResult real
          ? new BlockReply.ReadResult(real.latest(), false, true, real.fragment())
          : reply;
    };
  }

  /**
   * Returns a random block whose digest sorts below or above the digest of {@code a}, which decides
   * a tie between equal timestamp numbers.
   */
  private byte[] blockWithDigest(boolean isBelowThatOfA) {
    return Stream.generate(sim::randomBlock)
        .filter(block -> timestamp(1, a).isAfter(timestamp(1, block)) == isBelowThatOfA)
        .findFirst()
        .orElseThrow();
  }

  private BlockReply rewrite(int server, WriteTimestamp readTimestamp, long number) {
    return sim.server(server).call(SimBlockStore.ADMIN, request(server, readTimestamp, number));
  }

  private BlockRequest request(int server, WriteTimestamp readTimestamp, long number) {
    return new BlockRequest.Rewrite(
        readTimestamp,
        false,
        new BlockRequest.Prepare(
            BLOCK, timestamp(number, a), List.of(), sim.encode(a).payloadFor(server)));
  }
}
