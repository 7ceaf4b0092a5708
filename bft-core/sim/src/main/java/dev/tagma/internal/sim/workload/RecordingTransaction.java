package dev.tagma.internal.sim.workload;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.Transaction;
import dev.tagma.internal.builtin.BuiltInState;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.execution.machine.ServiceRunner;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;

/**
 * A wrapper around a transaction that records its writes, so that two executions of a command can
 * be compared.
 */
final class RecordingTransaction implements Transaction, BuiltInState {
  private final Transaction real;
  private final Map<Bytes, Optional<Bytes>> writes = new TreeMap<>();

  RecordingTransaction(Transaction real) {
    this.real = real;
  }

  /**
   * Returns the last value that was written under each key. An empty value stands for a deletion.
   */
  Map<Bytes, Optional<Bytes>> writes() {
    return writes;
  }

  /**
   * Returns false if the replica will discard this execution whatever the service does, as after a
   * failed read from the simulated disk.
   */
  boolean canHaveResult() {
    return !ServiceRunner.hasNoResult(real);
  }

  @Override
  public void put(Bytes key, Bytes value) {
    real.put(key, value);
    writes.put(key, Optional.of(value));
  }

  @Override
  public void delete(Bytes key) {
    real.delete(key);
    writes.put(key, Optional.empty());
  }

  @Override
  public Random random() {
    return real.random();
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    return real.get(key);
  }

  @Override
  public boolean contains(Bytes key) {
    return ((BuiltInState) real).contains(key);
  }

  @Override
  public ExecutionRules rules() {
    return ((BuiltInState) real).rules();
  }

  @Override
  public Iterable<Map.Entry<Bytes, Bytes>> scan(Bytes prefix, Bytes from) {
    return real.scan(prefix, from);
  }

  @Override
  public Instant time() {
    return real.time();
  }

  @Override
  public Caller client() {
    return real.client();
  }
}
