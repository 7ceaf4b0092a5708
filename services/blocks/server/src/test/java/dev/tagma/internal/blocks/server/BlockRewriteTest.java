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
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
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
  @ValueSource(booleans = {false, true})
  void aWriteAtAnyMomentOfARewriteSucceedsAndStays(boolean hasAbandonedWrite) {
    for (int micros = 0; micros < 12_000; micros += 100) {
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
      assertThat(repair.getNow(null)).isInstanceOf(Repair.Outcome.class);
      assertThat(writer.read(BLOCK)).as("after %s microseconds", micros).isEqualTo(value);
    }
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
          world.server(server).call(World.ADMIN, new Request.Rewrite(stamp(2, b), prepare));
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
    admin.repair(Repair.Mode.REWRITE);
    assertThat(staged()).containsOnly(0L);
    assertThat(admin.read(BLOCK)).isEqualTo(a);
  }

  private Reply rewrite(int server, Stamp base, long number) {
    return world.server(server).call(World.ADMIN, request(server, base, number));
  }

  private Request request(int server, Stamp base, long number) {
    return new Request.Rewrite(
        base,
        new Request.Prepare(
            BLOCK, stamp(number, a), List.of(), world.encode(a).payloadFor(server)));
  }
}
