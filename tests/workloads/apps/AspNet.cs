// A page of a shop. Usage: AspNet PORT
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
var app = builder.Build();
app.MapGet("/", () => Enumerable.Range(0, 100)
    .Select(number => new { name = $"item {number}".ToUpper(), price = number * 1.5 })
    .OrderByDescending(item => item.price).ToList());
app.Run($"http://127.0.0.1:{args[0]}");
