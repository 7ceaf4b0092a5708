package dev.tagma.internal.blocks.server;

import dev.tagma.internal.blocks.BlockId;
import dev.tagma.internal.blocks.client.BlockClientCore;
import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.client.StoreRepair;
import dev.tagma.internal.blocks.client.VolumeIo;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.sim.engine.ViolationError;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** A real block client on the simulated network, with blocking calls for tests. */
final class SimBlockClient {
  static final long TIMEOUT_MILLIS = 30_000;

  final BlockClientCore core;
  final VolumeIo volumes;

  private final SimBlockStore sim;
  private final ClientId id;
  private final Map<Integer, SimBlockLink> links = new TreeMap<>();
  private boolean alive = true;

  SimBlockClient(SimBlockStore sim, ClientId id) {
    this.sim = sim;
    this.id = id;
    core = new BlockClientCore(sim.codeParams, sim.clock, TIMEOUT_MILLIS);
    volumes = new VolumeIo(core);
    dial();
    sim.scheduler.every(BlockClientCore.TICK_MILLIS, () -> alive, () -> {
      dial();
      core.tick();
    });
  }

  /**
   * Stops the client as if its process had died. Messages that it has already sent may still
   * arrive.
   */
  void crash() {
    alive = false;
    core.close();
  }

  /**
   * Runs the simulation until a job has ended, and returns the job's result. If the job fails, this
   * throws an exception with the reason.
   */
  <T> T await(BlockClientRuntime.Job<T> job) {
    CompletableFuture<T> result = new CompletableFuture<>();
    job.start(
        core,
        result::complete,
        why -> result.completeExceptionally(new IllegalStateException(why.reason())));
    ViolationError.check(
        sim.scheduler.runUntil(result::isDone, 100 * TIMEOUT_MILLIS),
        ViolationError.Property.LIVE,
        () -> "a call never ended");
    return result.join();
  }

  byte[] read(long offset, int length) {
    byte[] into = new byte[length];
    return await((unused, then, otherwise) ->
        volumes.read(SimBlockStore.VOLUME, offset, into, () -> then.accept(into), otherwise));
  }

  byte[] read(BlockId block) {
    return read(block.index() * SimBlockStore.BLOCK_BYTES, SimBlockStore.BLOCK_BYTES);
  }

  void write(long offset, byte[] bytes) {
    await((unused, then, otherwise) ->
        volumes.write(SimBlockStore.VOLUME, offset, bytes, () -> then.accept(true), otherwise));
  }

  void write(BlockId block, byte[] bytes) {
    write(block.index() * SimBlockStore.BLOCK_BYTES, bytes);
  }

  void zero(long offset, long length) {
    await((unused, then, otherwise) ->
        volumes.zero(SimBlockStore.VOLUME, offset, length, () -> then.accept(true), otherwise));
  }

  StoreRepair.Outcome repair(StoreRepair.Mode mode) {
    return await((unused, then, otherwise) -> startRepair(mode, then, otherwise));
  }

  void startRepair(
      StoreRepair.Mode mode, Consumer<StoreRepair.Outcome> then, Consumer<BlockFailure> otherwise) {
    new StoreRepair(core, mode, sim.settings.catalogue(), percent -> {}, then, otherwise).start();
  }

  private void dial() {
    for (SimBlockServer server : sim.servers) {
      GroupCommitHandler handler = server.handler();
      if (handler == null) {
        core.cannotReach(server.index, "it is down");
      } else if (!links.containsKey(server.index) || !links.get(server.index).isOpen()) {
        links.put(server.index, sim.connect(id, core, server.index, handler));
      }
    }
  }
}
