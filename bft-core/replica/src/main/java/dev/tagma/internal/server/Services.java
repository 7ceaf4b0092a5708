package dev.tagma.internal.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Makes the service that a cluster's configuration names. */
public final class Services {
  /** A built-in service's module has a resource here, by its name, that holds its class's name. */
  private static final String BUILT_IN = "META-INF/tagma/services/";

  private Services() {}

  /** Makes a service. The jar is read only if the service has one, and must be that very one. */
  public static Service load(ServiceSpec spec, Path jar) {
    ClassLoader platform = Services.class.getClassLoader();
    if (spec.jar().isEmpty()) {
      return create(
          className(spec.name(), platform),
          platform,
          "on the class path; name its jar with --service-jar");
    }
    if (!hash(jar).equals(spec.jar().get())) {
      throw new ConfigException(jar + " is not the jar that " + ClusterFile.NAME
          + " names; all replicas must run the same one");
    }
    try {
      return create(
          spec.name(), new URLClassLoader(new URL[] {jar.toUri().toURL()}, platform), "in " + jar);
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /** Describes a service. It fails now, and not when the replicas start, if that cannot be made. */
  public static ServiceSpec check(String name, Optional<Path> jar) {
    ConfigException.require(
        jar.isEmpty() || !ServiceSpec.BUILT_IN.contains(name),
        "a service jar needs the name of the service's class in it: --service CLASS");
    ServiceSpec spec = new ServiceSpec(name, jar.map(Services::hash));
    load(spec, jar.orElse(Path.of(ReplicaFolder.SERVICE_JAR)));
    return spec;
  }

  public static Digest hash(Path jar) {
    try {
      return Digest.of(Files.readAllBytes(jar));
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  private static String className(String name, ClassLoader loader) {
    if (!ServiceSpec.BUILT_IN.contains(name)) {
      return name;
    }
    try (InputStream in = loader.getResourceAsStream(BUILT_IN + name)) {
      if (in == null) {
        throw new ConfigException("the built-in service '" + name + "' is not on the class path");
      }
      return new String(in.readAllBytes(), UTF_8).strip();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Service create(String name, ClassLoader loader, String where) {
    try {
      Class<?> type = Class.forName(name, false, loader);
      if (!Service.class.isAssignableFrom(type)) {
        throw new ConfigException(
            "the class " + name + " does not implement " + Service.class.getName());
      }
      return type.asSubclass(Service.class).getConstructor().newInstance();
    } catch (ClassNotFoundException e) {
      throw new ConfigException(
          "the service '%s' is not a built-in one (%s), nor a class %s"
              .formatted(name, String.join(", ", ServiceSpec.BUILT_IN), where),
          e);
    } catch (InvocationTargetException e) {
      throw new ConfigException("the constructor of " + name + " threw: " + Text.reason(e), e);
    } catch (ReflectiveOperationException e) {
      throw new ConfigException(
          "the class " + name
              + " must be public and not abstract, with a public constructor that takes no arguments",
          e);
    } catch (LinkageError e) {
      throw new ConfigException(
          "the class " + name + " cannot be loaded: " + Text.printable(e.toString()), e);
    }
  }
}
