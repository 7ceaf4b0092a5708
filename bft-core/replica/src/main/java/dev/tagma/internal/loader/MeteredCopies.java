package dev.tagma.internal.loader;

import dev.tagma.Service;
import java.lang.reflect.Constructor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import org.slf4j.LoggerFactory;

/**
 * A factory of metered copies of services that tests have created. It makes a copy by loading the
 * service's classes a second time, with instrumentation. The copy shares no fields with the
 * original, so a service is copied only if all its {@link ServiceFields} are constants.
 */
public final class MeteredCopies {
  /**
   * For each service class, the function from an instance to the service that runs in its place. It
   * is cached because a simulation creates thousands of instances.
   */
  private static final ClassValue<UnaryOperator<Service>> COPIERS = new ClassValue<>() {
    @Override
    protected UnaryOperator<Service> computeValue(Class<?> type) {
      ResourceFinder classPath = ResourceFinder.of(type.getClassLoader());
      try {
        return copier(
            ServiceFields.of(type, classPath), new ServiceClassLoader(classPath, type.getName()));
      } catch (ServiceFields.NotCopyableException e) {
        logUnmetered(type, e);
        return UnaryOperator.identity();
      }
    }
  };

  private MeteredCopies() {}

  /**
   * Returns a metered copy of a service, or the service itself if a copy might behave differently.
   */
  public static Service of(Service service) {
    return COPIERS.get(service.getClass()).apply(service);
  }

  private static UnaryOperator<Service> copier(ServiceFields fields, ServiceClassLoader loader) {
    AtomicBoolean hasLogged = new AtomicBoolean();
    return service -> {
      try {
        return fields.copy(
            service,
            () -> loader.runAsContextLoader(
                () -> create(loader, service.getClass().getName())));
      } catch (ServiceFields.NotCopyableException e) {
        if (!hasLogged.getAndSet(true)) {
          logUnmetered(service.getClass(), e);
        }
        return service;
      }
    };
  }

  private static IsolatedService create(ServiceClassLoader loader, String name) {
    try {
      Constructor<? extends Service> constructor =
          loader.loadClass(name).asSubclass(Service.class).getDeclaredConstructor();
      constructor.setAccessible(true);
      return new IsolatedService(loader, constructor.newInstance());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("cannot make a metered copy of " + name, e);
    }
  }

  private static void logUnmetered(Class<?> type, ServiceFields.NotCopyableException reason) {
    LoggerFactory.getLogger(MeteredCopies.class)
        .info("{} runs unmetered in this test, because {}", type.getName(), reason.getMessage());
  }
}
