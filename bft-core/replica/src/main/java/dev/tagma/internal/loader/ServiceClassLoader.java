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
 * Loads a service's classes, and instruments them. It shares with Tagma only the JDK, the package
 * {@code dev.tagma}, and the two classes that instrumented code refers to.
 */
public final class ServiceClassLoader extends ClassLoader {
  private static final Set<String> METERING = Set.of(Meter.class.getName(), Probes.class.getName());

  static {
    registerAsParallelCapable();
    // JDK 17 looks for its random generators once, through the context class loader of whichever
    // thread asks first. It would find none through this loader.
    RandomGeneratorFactory.getDefault();
  }

  private final Resources resources;
  private final String servicePackage;

  public ServiceClassLoader(Resources resources, String serviceClass) {
    super(getPlatformClassLoader());
    this.resources = resources;
    servicePackage = packageOf(serviceClass);
  }

  /** Runs code with this loader as the thread's context class loader. */
  public <T> T asContext(Supplier<T> code) {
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
      Optional<Class<?>> shared = shared(name);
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
      // This replica's disk has failed, which must not become the result of a call.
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
  static Optional<Class<?>> shared(String name) {
    try {
      if (packageOf(name).equals(Service.class.getPackageName()) || METERING.contains(name)) {
        return Optional.of(Class.forName(name, false, Meter.class.getClassLoader()));
      }
      // The platform's loader also finds the modules of an application that embeds a replica.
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
