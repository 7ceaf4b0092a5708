package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.client.Exchange;
import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.blocks.client.Repair;
import dev.tagma.internal.blocks.client.Volumes;
import dev.tagma.internal.blocks.session.BlockSession;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.sim.Violation;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A real client on the simulated network. */
final class SimUser {
  static final long TIMEOUT_MILLIS = 30_000;

  final Exchange exchange;
  final Volumes volumes;

  private final World world;
  private final ClientId id;
  private final Map<Integer, SimLink> links = new TreeMap<>();
  private boolean alive = true;

  SimUser(World world, ClientId id) {
    this.world = world;
    this.id = id;
    exchange = new Exchange(world.shape, world.clock, TIMEOUT_MILLIS);
    volumes = new Volumes(exchange);
    dial();
    world.scheduler.every(Exchange.TICK_MILLIS, () -> alive, () -> {
      dial();
      exchange.tick();
    });
  }

  /** Ends the process. What it has sent may still arrive. */
  void crash() {
    alive = false;
    exchange.close();
  }

  /** Runs a job to its end, and throws the reason if it fails. */
  <T> T await(BlockSession.Job<T> job) {
    CompletableFuture<T> result = new CompletableFuture<>();
    job.start(
        exchange,
        result::complete,
        why -> result.completeExceptionally(new IllegalStateException(why.reason())));
    Violation.check(
        world.scheduler.runUntil(result::isDone, 100 * TIMEOUT_MILLIS),
        Violation.Property.LIVE,
        () -> "a call never ended");
    return result.join();
  }

  byte[] read(long offset, int length) {
    byte[] into = new byte[length];
    return await((unused, then, otherwise) ->
        volumes.read(World.VOLUME, offset, into, () -> then.accept(into), otherwise));
  }

  byte[] read(BlockId block) {
    return read(block.index() * World.BLOCK_BYTES, World.BLOCK_BYTES);
  }

  void write(long offset, byte[] bytes) {
    await((unused, then, otherwise) ->
        volumes.write(World.VOLUME, offset, bytes, () -> then.accept(true), otherwise));
  }

  void write(BlockId block, byte[] bytes) {
    write(block.index() * World.BLOCK_BYTES, bytes);
  }

  void zero(long offset, long length) {
    await((unused, then, otherwise) ->
        volumes.zero(World.VOLUME, offset, length, () -> then.accept(true), otherwise));
  }

  Repair.Outcome repair(Repair.Mode mode) {
    return await((unused, then, otherwise) -> startRepair(mode, then, otherwise));
  }

  void startRepair(Repair.Mode mode, Consumer<Repair.Outcome> then, Consumer<Failure> otherwise) {
    new Repair(exchange, mode, world.rules.catalogue(), percent -> {}, then, otherwise).start();
  }

  private void dial() {
    for (SimServer server : world.servers) {
      Desk desk = server.desk();
      if (desk == null) {
        exchange.cannotReach(server.index, "it is down");
      } else if (!links.containsKey(server.index) || !links.get(server.index).isOpen()) {
        links.put(server.index, world.connect(id, exchange, server.index, desk));
      }
    }
  }
}
