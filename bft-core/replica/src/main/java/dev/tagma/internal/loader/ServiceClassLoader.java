package dev.tagma.internal.loader;

import dev.tagma.Service;
import dev.tagma.internal.meter.Instrumenter;
import dev.tagma.internal.meter.Meter;
import dev.tagma.internal.meter.Probes;
import java.io.IOError;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.random.RandomGeneratorFactory;
import org.jspecify.annotations.Nullable;

/**
 * The class loader that isolates a service, and instruments its classes for metering. The service
 * shares with Tagma only the JDK, the package {@code dev.tagma}, and {@link Meter} and
 * {@link Probes}, which instrumented code refers to.
 */
public final class ServiceClassLoader extends ClassLoader {
  private static final Set<String> METERING = Set.of(Meter.class.getName(), Probes.class.getName());

  static {
    registerAsParallelCapable();
    // Make JDK 17 look up its random generators now. It does that only once, through the context
    // class loader of the first thread that asks, and would find none through a service's loader.
    RandomGeneratorFactory.getDefault();
  }

  private final ResourceFinder resources;
  private final String servicePackage;

  public ServiceClassLoader(ResourceFinder resources, String serviceClass) {
    super(getPlatformClassLoader());
    this.resources = resources;
    servicePackage = packageOf(serviceClass);
  }

  /** Runs code with this loader as the thread's context class loader. */
  public <T> T runAsContextLoader(Supplier<T> code) {
    Thread thread = Thread.currentThread();
    ClassLoader former = thread.getContextClassLoader();
    thread.setContextClassLoader(this);
    try {
      return code.get();
    } finally {
      thread.setContextClassLoader(former);
    }
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    synchronized (getClassLoadingLock(name)) {
      Class<?> loaded = findLoadedClass(name);
      if (loaded != null) {
        return loaded;
      }
      Optional<Class<?>> shared = findSharedClass(name);
      return shared.isPresent() ? shared.get() : findClass(name);
    }
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    try {
      byte[] metered = Instrumenter.instrument(
          name,
          resources.classFile(name).orElseThrow(() -> new ClassNotFoundException(name)),
          packageOf(name).equals(servicePackage));
      return defineClass(name, metered, 0, metered.length);
    } catch (UncheckedIOException e) {
      // This replica's disk has failed, which must not become a call's result. An IOError counts as
      // an error of the JVM, and so leaves the call unfinished.
      throw new IOError(e);
    }
  }

  @Override
  protected @Nullable URL findResource(String name) {
    return resources.find(name).stream().findFirst().orElse(null);
  }

  @Override
  protected Enumeration<URL> findResources(String name) {
    return Collections.enumeration(resources.find(name));
  }

  /** Returns the class of this name that the service shares with Tagma, if there is one. */
  static Optional<Class<?>> findSharedClass(String name) {
    try {
      if (packageOf(name).equals(Service.class.getPackageName()) || METERING.contains(name)) {
        return Optional.of(Class.forName(name, false, Meter.class.getClassLoader()));
      }
      // The platform class loader also finds the modules of an application that embeds a replica,
      // so accept only the JDK's modules.
      Class<?> found = getPlatformClassLoader().loadClass(name);
      String module = String.valueOf(found.getModule().getName());
      return module.startsWith("java.") || module.startsWith("jdk.")
          ? Optional.of(found)
          : Optional.empty();
    } catch (ClassNotFoundException notShared) {
      return Optional.empty();
    }
  }

  static String packageOf(String className) {
    return className.substring(0, Math.max(0, className.lastIndexOf('.')));
  }
}
