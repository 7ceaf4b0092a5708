package dev.tagma.internal.loader;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;

/**
 * A wrapper that runs each call of a service with the service's own class loader as the thread's
 * context class loader. {@link java.util.ServiceLoader} and many libraries look for classes there,
 * and must not find Tagma's.
 */
public record IsolatedService(ServiceClassLoader loader, Service service) implements Service {
  @Override
  public Bytes execute(Bytes command, Transaction tx) {
    return loader.runAsContextLoader(() -> service.execute(command, tx));
  }

  @Override
  public Bytes query(Bytes query, State state) {
    return loader.runAsContextLoader(() -> service.query(query, state));
  }

  @Override
  public Footprint footprint(Bytes command) {
    return loader.runAsContextLoader(() -> service.footprint(command));
  }
}
