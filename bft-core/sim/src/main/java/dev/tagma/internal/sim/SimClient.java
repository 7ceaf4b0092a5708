package dev.tagma.internal.sim;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.message.Operation;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A process that runs a real client, and follows the cluster from epoch to epoch. */
public final class SimClient {
  /** A call, and its outcome once it has one. */
  public static final class Pending extends Call {
    private final Consumer<Outcome> listener;
    private @Nullable Outcome outcome;

    private Pending(Operation operation, Consumer<Outcome> listener) {
      super(operation);
      this.listener = listener;
    }

    public Optional<Outcome> outcome() {
      return Optional.ofNullable(outcome);
    }

    @Override
    protected void onOutcome(Outcome result) {
      outcome = result;
      listener.accept(result);
    }
  }

  private final ClientId id;
  private final ClientCore core;
  private final Simulation sim;
  private final long timeoutMillis;
  private SimNetwork.Node node;
  private Epochs epochs;
  private int outstanding;

  SimClient(Simulation sim, ClientId id, Epochs epochs, long timeoutMillis) {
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
    node = sim.network().join(Party.of(id, epochs), core);
    node.follow(this::enter);
    scheduler.every(ClientCore.TICK_MILLIS, () -> true, core::tick);
  }

  public ClientId id() {
    return id;
  }

  /** Returns the epochs as far as it knows them. */
  public Epochs epochs() {
    return epochs;
  }

  /** Returns whether it knows that it has been revoked. */
  public boolean isExcluded() {
    return epochs.current().keysOf(id) == null;
  }

  /** Goes on in a later epoch, with whatever keys that names for it. */
  void enter(Epochs later) {
    node.leave();
    epochs = later;
    if (isExcluded()) {
      core.excluded(id + " has been revoked");
    } else {
      core.entered(sim.keys().keyring(later.current(), id));
      node = sim.network().join(Party.of(id, later), core);
      node.follow(this::enter);
    }
  }

  public int outstanding() {
    return outstanding;
  }

  /** Makes the client hear a message from a replica, as it would from one that lies. */
  public void hear(ReplicaId liar, byte[] message) {
    node.inject(liar, message);
  }

  public Pending call(Operation operation, Consumer<Outcome> listener) {
    outstanding++;
    Pending call = new Pending(operation, listener.andThen(outcome -> outstanding--));
    core.submit(List.of(call), timeoutMillis);
    return call;
  }
}
