package dev.tagma.internal.blocks.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.blocks.Grant;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.client.Repair;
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

/** A rewrite beside other clients, on a block that holds {@code a}. */
class BlockRewriteTest extends ScriptBase {
  private static final long ABANDONED_MILLIS = Request.Rewrite.ABANDONED_AFTER_MILLIS + 100;

  private final SimUser admin = user(World.ADMIN);
  private final SimUser writer = user(World.WRITER);

  @BeforeEach
  void write() {
    writer.write(BLOCK, a);
    world.scheduler.runFor(ABANDONED_MILLIS);
  }

  @ParameterizedTest
  @CsvSource({"false, false", "true, false", "false, true", "true, true"})
  void aWriteAtAnyMomentOfARewriteSucceedsAndStays(boolean hasAbandonedWrite, boolean hasLiar) {
    for (int micros = 0; micros < 16_000; micros += 100) {
      world.server(2).conduct = hasLiar ? claimsStaging(1) : SimServer.HONEST;
      if (hasAbandonedWrite) {
        IntStream.range(0, 3).forEach(server -> prepare(World.ROGUE, server, BLOCK, 0, b));
      }
      world.scheduler.runFor(ABANDONED_MILLIS);
      CompletableFuture<Object> repair = new CompletableFuture<>();
      world.scheduler.after(
          Math.max(0, 4_000 - micros),
          () -> admin.startRepair(Repair.Mode.REWRITE, repair::complete, repair::complete));
      byte[] value = world.randomBlock();
      CompletableFuture<Object> write = new CompletableFuture<>();
      world.scheduler.after(
          micros,
          () -> writer.volumes.write(
              World.VOLUME, 0, value, () -> write.complete("done"), write::complete));
      world.scheduler.runUntil(
          () -> repair.isDone() && write.isDone(), 10 * SimUser.TIMEOUT_MILLIS);

      assertThat(write).isCompletedWithValue("done");
      assertThat(repair.getNow(null)).isInstanceOfSatisfying(Repair.Outcome.class, outcome -> {
        assertThat(outcome.absent()).isEmpty();
        assertThat(outcome.unreadable()).isEmpty();
      });
      if (hasLiar) {
        world.server(2).conduct = SILENT;
      }
      assertThat(writer.read(BLOCK)).as("after %s microseconds", micros).isEqualTo(value);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRewriteThatALiarStartsOnABlockInUseHarmsNoLaterCall(boolean isLaterDigestLower) {
    writer.write(BLOCK, a);
    world.scheduler.runFor(1_000);
    world.server(2).conduct = claimsStaging(1);
    Repair.Outcome outcome = admin.repair(Repair.Mode.REWRITE);
    world.scheduler.runFor(100);
    assertThat(outcome.skipped()).containsOnlyKeys(BLOCK);
    assertThat(outcome.absent()).isEmpty();
    assertThat(world.servers)
        .allMatch(server -> server.dossier(BLOCK).fence().equals(Stamp.INITIAL));

    byte[] later = blockWithDigest(isLaterDigestLower);
    world.server(2).conduct =
        (request, honestly) -> request instanceof Request.Commit ? null : honestly.apply(request);
    writer.write(BLOCK, later);
    world.server(2).crash();
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(later);
    outcome = admin.repair(Repair.Mode.MEND);
    assertThat(outcome.absent()).containsOnlyKeys(2);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(outcome.unreadable()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRewriteThatIsCutShortWithOneFenceHarmsNoLaterCall(boolean isLaterDigestLower) {
    // With so many abandoned numbers, a writer would choose the very number of the rewrite.
    for (long number = 2; number < 30; number++) {
      grants(BLOCK, number, b, 0, 1, 2);
    }
    world.scheduler.runFor(ABANDONED_MILLIS);
    for (int server = 0; server < 3; server++) {
      world.server(server).conduct = (request, honestly) ->
          request instanceof Request.Rewrite rewrite && !rewrite.isProbe()
              ? null
              : honestly.apply(request);
    }
    admin.startRepair(Repair.Mode.REWRITE, outcome -> {}, why -> {});
    assertThat(world.scheduler.runUntil(
            () -> world.server(3).dossier(BLOCK).fence().number() > 0, 5_000))
        .isTrue();
    admin.crash();

    byte[] later = blockWithDigest(isLaterDigestLower);
    writer.write(BLOCK, later);
    world.server(2).crash();
    assertThat(user(World.READER).read(BLOCK)).isEqualTo(later);
  }

  @Test
  void aServerThatIsFencedOffOneBlockIsStillMendedAndARewriteFreesIt() {
    writer.write(BLOCK.at(100), a);
    Map<Integer, Grant> grants = grants(BLOCK, 2, b, 0, 1, 2);
    rewrite(3, stamp(1, a), 2);
    rewrite(3, stamp(1, a), 3);
    IntStream.range(0, 3).forEach(server -> commit(server, BLOCK, stamp(2, b), grants));
    Map<Integer, Grant> missed = grants(BLOCK.at(100), 2, b, 0, 1, 2);
    IntStream.range(0, 3).forEach(server -> commit(server, BLOCK.at(100), stamp(2, b), missed));

    Repair.Outcome outcome = admin.repair(Repair.Mode.MEND);
    assertThat(outcome.absent()).isEmpty();
    assertThat(outcome.skipped()).containsOnlyKeys(BLOCK);
    assertThat(outcome.damaged()).isEqualTo(Map.of(3, 2L));
    assertThat(outcome.mended()).isEqualTo(Map.of(3, 1L));

    world.scheduler.runFor(ABANDONED_MILLIS);
    outcome = admin.repair(Repair.Mode.REWRITE);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(outcome.mended()).isEqualTo(outcome.damaged());
    world.server(2).crash();
    assertThat(writer.read(BLOCK)).isEqualTo(b);
  }

  @ParameterizedTest
  @ValueSource(longs = {0, 2})
  void aLiarCausesNoMoreRewritesThanItHadClaimedStagedWrites(long claimed) {
    writer.write(0, world.randomBytes(10 * World.BLOCK_BYTES));
    world.scheduler.runFor(ABANDONED_MILLIS);
    world.server(2).conduct = claimsStaging(claimed);
    Repair.Outcome outcome = admin.repair(Repair.Mode.REWRITE);
    assertThat(outcome.rewritten()).isEqualTo(claimed);
    assertThat(outcome.skipped()).isEmpty();
    assertThat(sent(Request.Rewrite.class).stream().map(Request.Rewrite::block).distinct())
        .hasSize((int) claimed);
  }

  @Test
  void aBlockIsSkippedWhileAServerIsDownOrHasJustStarted() {
    grants(BLOCK, 2, b, 0, 1, 2);
    world.scheduler.runFor(ABANDONED_MILLIS);
    world.server(3).crash();
    world.scheduler.runFor(100);
    assertThat(admin.repair(Repair.Mode.REWRITE).skipped()).containsOnlyKeys(BLOCK);
    world.server(3).start();
    world.scheduler.runFor(1_000);
    assertThat(admin.repair(Repair.Mode.REWRITE).skipped()).containsOnlyKeys(BLOCK);
    assertThat(sent(Request.Rewrite.class)).allMatch(Request.Rewrite::isProbe);
    world.scheduler.runFor(ABANDONED_MILLIS);
    assertThat(admin.repair(Repair.Mode.REWRITE).rewritten()).isEqualTo(1);
  }

  @Test
  void aWriteThatWasStalledAcrossARewriteIsNotAcknowledged() {
    world.servers.forEach(server -> server.conduct = (request, honestly) ->
        request instanceof Request.Commit commit && commit.stamp().equals(stamp(2, b))
            ? null
            : honestly.apply(request));
    CompletableFuture<Object> write = new CompletableFuture<>();
    writer.volumes.write(World.VOLUME, 0, b, () -> write.complete("done"), write::complete);
    world.scheduler.runFor(2 * ABANDONED_MILLIS);
    assertThat(admin.repair(Repair.Mode.REWRITE).rewritten()).isEqualTo(1);

    // The fences must be on disk. The writer sends its commit again when it has reconnected.
    for (SimServer server : world.servers) {
      server.conduct = SimServer.HONEST;
      server.crash();
      server.start();
    }
    world.scheduler.runFor(2_000);
    assertThat(write.getNow("not ended"))
        .asString()
        .contains("cancelled the block's unfinished writes");
    assertThat(writer.read(BLOCK)).isEqualTo(a);
    writer.write(BLOCK, b);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aWriteThatIsUnderWayIsLeftAlone() {
    Map<Integer, Grant> grants = grants(BLOCK, 2, b, 0, 1, 2);
    assertThat(admin.repair(Repair.Mode.REWRITE).rewritten()).isZero();
    assertThat(IntStream.range(0, 4).mapToObj(server -> commit(server, BLOCK, stamp(2, b), grants)))
        .containsOnly(Reply.DONE);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aServerGrantsNoRewriteOfAnOldValueAndNoneToOtherClients() {
    Stamp old = latest(0);
    writer.write(BLOCK, b);
    world.scheduler.runFor(ABANDONED_MILLIS);
    assertThat(rewrite(0, old, 0)).isEqualTo(Reply.Refusal.IN_USE);
    assertThat(world.server(0).call(World.WRITER, request(0, latest(0), 0)))
        .isEqualTo(Reply.Refusal.NOT_ADMIN);
  }

  @Test
  void aRewriteThatIsCutShortStopsNoWriteHoweverHighItsNumber() {
    for (long number = 2; number < 30; number++) {
      for (int server = 0; server < 4; server++) {
        assertThat(rewrite(server, stamp(1, a), number)).isInstanceOf(Reply.Granted.class);
      }
    }
    assertThat(writer.read(BLOCK)).isEqualTo(a);
    writer.write(BLOCK, b);
    assertThat(admin.read(BLOCK)).isEqualTo(b);
  }

  @Test
  void aRewriteThatIsCutShortWhileAStalledWriteCommitsIsFinishedByTheNext() {
    Map<Integer, Grant> grants = grants(BLOCK, 2, b, 0, 1, 2);
    world.scheduler.runFor(ABANDONED_MILLIS);
    rewrite(0, stamp(1, a), 3);
    rewrite(1, stamp(1, a), 3);
    assertThat(IntStream.range(0, 4).mapToObj(server -> commit(server, BLOCK, stamp(2, b), grants)))
        .containsExactly(Reply.Refusal.FENCED, Reply.Refusal.FENCED, Reply.DONE, Reply.DONE);
    assertThatThrownBy(() -> writer.read(BLOCK)).hasMessageContaining("repair --rewrite");

    assertThat(admin.repair(Repair.Mode.REWRITE).unreadable()).isEmpty();
    assertThat(writer.read(BLOCK)).isEqualTo(b);
    assertThat(staged()).containsOnly(0L);
  }

  @Test
  void aReaderWhoseWriteBackARewriteOvertakesReadsTheRewrite() {
    Map<Integer, Grant> grants = grants(BLOCK, 2, b, 0, 1, 2);
    commit(0, BLOCK, stamp(2, b), grants);
    commit(1, BLOCK, stamp(2, b), grants);
    world.scheduler.runFor(ABANDONED_MILLIS);
    SimUser reader = user(World.READER);
    byte[] into = new byte[World.BLOCK_BYTES];
    CompletableFuture<Object> read = new CompletableFuture<>();
    reader.volumes.read(World.VOLUME, 0, into, () -> read.complete("done"), read::complete);
    world.scheduler.runUntil(() -> !sent(Request.WriteBack.class).isEmpty(), 5_000);

    Map<Integer, Grant> again = new TreeMap<>();
    for (int server = 0; server < 3; server++) {
      Request.Prepare prepare =
          new Request.Prepare(BLOCK, stamp(3, b), List.of(), world.encode(b).payloadFor(server));
      Reply granted =
          world.server(server).call(World.ADMIN, new Request.Rewrite(stamp(2, b), false, prepare));
      again.put(server, ((Reply.Granted) granted).grant());
    }
    IntStream.range(0, 4).forEach(server -> commit(server, BLOCK, stamp(3, b), again));
    world.scheduler.runFor(5_000);
    assertThat(read).isCompletedWithValue("done");
    assertThat(into).isEqualTo(b);
  }

  @Test
  void anAdminThatIsAtItsOwnLimitFreesItsWrites() {
    for (int index = 1; index <= World.STAGED_PER_CLIENT; index++) {
      for (int server = 0; server < 3; server++) {
        prepare(World.ADMIN, server, BLOCK.at(index), 0, b);
      }
    }
    grants(BLOCK, 2, b, 0, 1, 2);
    world.scheduler.runFor(ABANDONED_MILLIS);
    assertThatThrownBy(() -> admin.write(BLOCK, a)).hasMessageContaining("too many unfinished");
    world.scheduler.runFor(ABANDONED_MILLIS);
    admin.repair(Repair.Mode.REWRITE);
    assertThat(staged()).containsOnly(0L);
    assertThat(admin.read(BLOCK)).isEqualTo(a);
  }

  /** Says of every block that it has abandoned writes, and of itself that it has so many. */
  private static SimServer.Conduct claimsStaging(long staged) {
    return (request, honestly) -> {
      Reply reply = honestly.apply(request);
      if (reply instanceof Reply.Condition real) {
        return new Reply.Condition(real.blocks(), real.fragments(), staged, real.loss());
      }
      return reply instanceof Reply.Found real
          ? new Reply.Found(real.latest(), false, true, real.piece())
          : reply;
    };
  }

  private byte[] blockWithDigest(boolean isBelowThatOfA) {
    return Stream.generate(world::randomBlock)
        .filter(block -> stamp(1, a).isAfter(stamp(1, block)) == isBelowThatOfA)
        .findFirst()
        .orElseThrow();
  }

  private Reply rewrite(int server, Stamp base, long number) {
    return world.server(server).call(World.ADMIN, request(server, base, number));
  }

  private Request request(int server, Stamp base, long number) {
    return new Request.Rewrite(
        base,
        false,
        new Request.Prepare(
            BLOCK, stamp(number, a), List.of(), world.encode(a).payloadFor(server)));
  }
}
