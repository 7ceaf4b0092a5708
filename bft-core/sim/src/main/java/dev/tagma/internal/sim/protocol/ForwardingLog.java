package dev.tagma.internal.sim.protocol;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.ProtocolLog;
import java.util.function.Supplier;

/**
 * Delegates every call to a real log. Subclasses override the calls that they want to change or
 * observe.
 */
public class ForwardingLog implements ProtocolLog {
  private final ProtocolLog real;

  protected ForwardingLog(ProtocolLog real) {
    this.real = real;
  }

  @Override
  public void write(Encodable record) {
    real.write(record);
  }

  @Override
  public void writeLazily(Encodable record) {
    real.writeLazily(record);
  }

  @Override
  public RuntimeException incomplete(String evidence) {
    return real.incomplete(evidence);
  }

  @Override
  public void requireLogged(boolean isLogged, Supplier<String> evidence) {
    real.requireLogged(isLogged, evidence);
  }
}
