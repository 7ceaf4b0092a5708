package dev.tagma.internal.redis;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.EpochTrackingTransport;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.net.io.EventLoopLease;
import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * A client whose connections to the replicas run on the gateway's own event loop. Unlike with a
 * {@code TagmaClient}, a call therefore needs no lock, no future and no other thread.
 */
final class EventLoopClient implements ClusterClient, AutoCloseable {
  private final long timeoutMillis;
  private final EpochTrackingTransport transport;
  private final ClientCore core;

  private List<Call> unflushed = new ArrayList<>();

  /** Starts to connect to the replicas, without waiting for them. */
  EventLoopClient(ClientFolder folder, EventLoop loop, Duration timeout) {
    timeoutMillis = ClientFolder.checkTimeout(timeout).toMillis();
    transport = new EpochTrackingTransport(folder, () -> EventLoopLease.borrowed(loop));
    core = transport.start();
  }

  @Override
  public void call(Operation operation, Consumer<CallOutcome> onOutcome) {
    unflushed.add(new Call(operation) {
      @Override
      protected void onOutcome(CallOutcome outcome) {
        onOutcome.accept(outcome);
      }
    });
  }

  @Override
  public void flush() {
    if (!unflushed.isEmpty()) {
      List<Call> calls = unflushed;
      unflushed = new ArrayList<>();
      core.submit(calls, timeoutMillis);
    }
  }

  @Override
  public boolean triesOneRoundReads() {
    return core.triesOneRoundReads();
  }

  /**
   * Disconnects, and leaves the outstanding calls without an outcome. It must be called on another
   * thread, while the event loop still runs.
   */
  @Override
  public void close() {
    transport.close();
  }
}
