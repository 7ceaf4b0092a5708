package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A simulated process that runs the real client code, and follows the cluster from epoch to epoch.
 */
public final class SimClient {
  /** A call that a simulated client has made, with its outcome once it has ended. */
  public static final class SimCall extends Call {
    private final Consumer<CallOutcome> listener;
    private @Nullable CallOutcome outcome;

    private SimCall(Operation operation, Consumer<CallOutcome> listener) {
      super(operation);
      this.listener = listener;
    }

    public Optional<CallOutcome> outcome() {
      return Optional.ofNullable(outcome);
    }

    @Override
    protected void onOutcome(CallOutcome result) {
      outcome = result;
      listener.accept(result);
    }
  }

  private final ClientId id;
  private final ClientCore core;
  private final Simulation sim;
  private final long timeoutMillis;
  private SimNetwork.Node node;
  private EpochChain epochs;
  private int outstanding;

  SimClient(Simulation sim, ClientId id, EpochChain epochs, long timeoutMillis) {
    this.sim = sim;
    this.id = id;
    this.epochs = epochs;
    this.timeoutMillis = timeoutMillis;
    Scheduler scheduler = sim.scheduler();
    core = new ClientCore(
        sim.keys().keyring(epochs.current(), id),
        id,
        scheduler.clock(() -> 0),
        scheduler.random()::nextLong);
    node = sim.network().join(SimEndpoint.of(id, epochs), core);
    node.setEpochListener(this::enterEpoch);
    scheduler.every(ClientCore.TICK_MILLIS, () -> true, core::tick);
  }

  public ClientId id() {
    return id;
  }

  /** Returns the epochs that this client knows of. */
  public EpochChain epochs() {
    return epochs;
  }

  /** Returns whether this client has learnt that it is revoked. */
  public boolean isRevoked() {
    return epochs.current().keysOf(id) == null;
  }

  /**
   * Reconnects in the latest of the given epochs, with the keys that it names for this client. If
   * that epoch has revoked the client, its calls end instead.
   */
  public void enterEpoch(EpochChain later) {
    node.leave();
    epochs = later;
    if (isRevoked()) {
      core.excluded(id + " has been revoked");
    } else {
      core.epochEntered(sim.keys().keyring(later.current(), id));
      node = sim.network().join(SimEndpoint.of(id, later), core);
      node.setEpochListener(this::enterEpoch);
    }
  }

  /** Returns how many of this client's calls have no outcome yet. */
  public int outstanding() {
    return outstanding;
  }

  /** Delivers a message to this client at once, as if the given replica had sent it. */
  public void inject(ReplicaId from, byte[] message) {
    node.inject(from, message);
  }

  public SimCall call(Operation operation, Consumer<CallOutcome> listener) {
    outstanding++;
    SimCall call = new SimCall(operation, listener.andThen(outcome -> outstanding--));
    core.submit(List.of(call), timeoutMillis);
    return call;
  }
}
