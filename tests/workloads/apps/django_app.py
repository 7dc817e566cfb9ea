"""A page of a shop, for gunicorn."""
import django.conf
import django.core.wsgi
import django.http
import django.template
import django.urls

django.conf.settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], MIDDLEWARE=[
    "django.middleware.security.SecurityMiddleware", "django.middleware.common.CommonMiddleware"])
PAGE = django.template.Engine().from_string(
    "{% for item in items %}<li>{{ item.name|title }}: {{ item.price|floatformat:2 }}{% endfor %}")


def show(request):
    items = [{"name": f"item {number}", "price": number * 1.5} for number in range(30)]
    return django.http.HttpResponse(PAGE.render(django.template.Context({"items": items})))


urlpatterns = [django.urls.path("", show)]
application = django.core.wsgi.get_wsgi_application()
