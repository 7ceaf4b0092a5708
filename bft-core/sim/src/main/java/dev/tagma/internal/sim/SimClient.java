package dev.tagma.internal.sim;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A process that runs a real client. */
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
  private final SimNetwork.Node node;
  private final long timeoutMillis;
  private int outstanding;

  SimClient(
      ClientId id, SimKeys keys, Scheduler scheduler, SimNetwork network, long timeoutMillis) {
    this.id = id;
    this.timeoutMillis = timeoutMillis;
    core = new ClientCore(
        keys.keyring(id), id, scheduler.clock(() -> 0), scheduler.random()::nextLong);
    node = network.join(id, core);
    scheduler.every(ClientCore.TICK_MILLIS, () -> true, core::tick);
  }

  public ClientId id() {
    return id;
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
